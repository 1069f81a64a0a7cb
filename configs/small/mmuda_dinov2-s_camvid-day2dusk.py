_base_ = ["../_base_/setups/mmuda_camvid-day2dusk.py", "../_base_/networks/dinov2-s.py"]

model = dict(segmentor=dict(decode_head=dict(num_classes=11)), branches=_base_.branches)
train_cfg = dict(max_iters=1600, stages=_base_.stages)

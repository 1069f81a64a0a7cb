_base_ = ["../_base_/setups/accel-r101_synthia-seq2cityscapes-seq.py", "../_base_/methods/tps.py"]

model = dict(segmentor=dict(warp=dict(type="GatherWarp", published=True)), branches=_base_.branches)
train_dataloader = dict(dataset=dict(target=dict(clip_length=3)))
optim_wrapper = dict(clip_grad=None)

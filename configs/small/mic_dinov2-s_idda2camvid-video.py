_base_ = "./mic_r18_idda2camvid-video.py"

model = dict(
    segmentor=dict(
        backbone=dict(_delete_=True, type="DINOv2", size="small"),
        decode_head=dict(in_channels=[384] * 4, enlarge=4),
    )
)
optim_wrapper = dict(
    optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.02)))
)
train_cfg = dict(max_iters=500)

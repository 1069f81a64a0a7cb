# The backbone is frozen, and so needs no feature distance. Only its adapters train.
_base_ = "./mic_dinov2-b_gta2cityscapes.py"

model = dict(
    segmentor=dict(backbone=dict(size="large", adapter_rank=16), neck=dict(in_channels=[1024] * 4)),
    branches=dict(source=dict(losses=[dict(type="DecodeLoss")])),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=2))))

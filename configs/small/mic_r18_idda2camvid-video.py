_base_ = "./daformer_r18_idda2camvid-video.py"

_transforms = [*_base_.looks, dict(type="MaskOut", ratio=0.7, block=32)]
model = dict(branches=dict(masked=_base_.masked | dict(transforms=_transforms)))
_adapting = _base_.adapting | dict(branches=["anchored", "target", "masked"])
train_cfg = dict(stages=[_base_.warmup, _adapting])

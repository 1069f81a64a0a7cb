# HRDA + MIC inside ACCEL.
_base_ = "./hrda_r18_idda2camvid-video.py"

_transforms = [*_base_.looks, dict(type="MaskOut", ratio=0.7, block=32)]
model = dict(
    segmentor=dict(type="ACCEL"), branches=dict(masked=_base_.masked | dict(transforms=_transforms))
)
_moving = [*_base_.train_dataloader.dataset.source.pipeline, dict(type="CameraMotion")]
train_dataloader = dict(dataset=dict(source=dict(pipeline=_moving), target=dict(clip_length=2)))
val_dataloader = test_dataloader = dict(dataset=dict(clip_length=2))
_adapting = _base_.adapting | dict(branches=["anchored", "target", "masked"])
train_cfg = dict(stages=[_base_.warmup, _adapting])

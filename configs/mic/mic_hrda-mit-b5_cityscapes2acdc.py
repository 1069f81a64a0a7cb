_base_ = "../hrda/hrda_mit-b5_cityscapes2acdc.py"

# One source and one target image, with their own colours.
_transforms = [dict(type="HalfSource"), _base_.masked.transforms[-1]]
model = dict(branches=dict(masked=_base_.masked | dict(transforms=_transforms)))

_base_ = ["../_base_/setups/r18_idda2camvid-video.py", "../_base_/methods/pixmatch.py"]

_square = dict(type="CropClip", size=(224, 224), zoom=(1, 1.6))
_transforms = [dict(type="Augment", transforms=[_square, *_base_.looks])]
model = dict(branches=dict(target=_base_.branches.target | dict(transforms=_transforms)))

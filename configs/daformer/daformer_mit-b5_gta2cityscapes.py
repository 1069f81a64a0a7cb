_base_ = [
    "../_base_/datasets/gta2cityscapes.py",
    "../_base_/models/daformer_mit-b5.py",
    "../_base_/methods/daformer.py",
    "../_base_/schedules/adamw_40k.py",
    "../_base_/default_runtime.py",
]

_things = [6, 7, 11, 12, 13, 14, 15, 16, 17, 18]  # light, sign, people and vehicles
_distance = dict(type="FeatureDistanceLoss", classes=_things, weight=0.005, min_share=0.75)
model = dict(
    branches=dict(
        source=dict(domain="source", losses=[dict(type="DecodeLoss"), _distance]),
        target=_base_.mixed,
    )
)
custom_hooks = [_base_.teacher]

_flip = dict(type="FlipClip")
_square = dict(type="CropClip", size=(512, 512))
_source = [_square | dict(max_class_share=0.75, focus_pixels=1500), _flip]
_target = [dict(type="ZeroMargins", top=15, bottom=120), _square, _flip]
train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        source=dict(pipeline=_source),
        target=dict(pipeline=_target),
        rare_classes=dict(temperature=0.01, min_pixels=3001),
    ),
)

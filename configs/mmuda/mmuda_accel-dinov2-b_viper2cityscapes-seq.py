_base_ = [
    "../_base_/datasets/viper2cityscapes-seq.py",
    "../_base_/networks/dinov2-s.py",
    "../_base_/methods/mmuda.py",
    "../_base_/default_runtime.py",
]

model = dict(
    segmentor=dict(
        type="ACCEL",
        backbone=dict(size="base"),
        decode_head=dict(in_channels=[768] * 4, channels=256, num_classes=15),
    ),
    branches=_base_.branches,
)
_window = dict(type="CropClip", size=(512, 512), zoom=_base_.zoom)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        source=dict(pipeline=[_window, *_base_.source_looks]),
        target=dict(pipeline=[_window, *_base_.target_looks]),
        **_base_.sampling,
    ),
)
val_dataloader = test_dataloader = dict(dataset=dict(size=(688, 1376)))
optim_wrapper = dict(optimizer=dict(lr=5e-4))
param_scheduler = dict(warmup=500)

# Only one frame of each snippet is a sample, so there is no flow to average along.
_stages = _base_.stages
for _stage in _stages[2:]:
    _stage["pseudo_labels"]["flow_average"] = None
train_cfg = dict(max_iters=40_000, stages=_stages)

# The usual schedule of DeepLabv2 in domain adaptation.
optim_wrapper = dict(
    type="BranchOptimWrapper",
    constructor="GroupedOptimWrapperConstructor",
    optimizer=dict(type="SGD", lr=2.5e-4, momentum=0.9, weight_decay=5e-4, fused=True),
    paramwise_cfg=dict(custom_keys={"_head": dict(lr_mult=10)}),
)
param_scheduler = dict(type="StagePolyLR", power=0.9, by_epoch=False)
train_cfg = dict(type="StagedTrainLoop", max_iters=250_000, val_interval=10_000)

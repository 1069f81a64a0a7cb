# DA-VSN, then IAST, then CMOM + FATC: one run from ImageNet weights.
_base_ = ["../cmom/cmom_accel-r101_viper2cityscapes-seq.py", "../_base_/methods/davsn.py"]
load_from = None

model = dict(
    segmentor=dict(backbone=dict(init_cfg=dict(_delete_=True, **_base_.imagenet))),
    branches=dict(davsn=_base_.branches.target),
)
optim_wrapper = dict(optimizer=dict(lr=2.5e-4), discriminator_optimizer=_base_.adam)
_cmom = dict(begin=0.5, branches=["source", "target"], restart_optimizer=True, lr_factor=2)
train_cfg = dict(
    max_iters=80_000,
    stages=[dict(branches=["source", "davsn"]), _base_.train_cfg.stages[0] | _cmom],
)

_base_ = "../_base_/setups/accel-r101_viper2cityscapes-seq.py"
load_from = "pretrained/davsn_viper2city_pretrained.pth"

_things = [4, 5, 9, 10, 11, 12, 13, 14]  # light, sign, person, car, truck, bus, motorcycle, bicycle
model = dict(
    segmentor=dict(backbone=dict(init_cfg=None)),
    branches=dict(
        target=dict(
            domain="target",
            labeler=dict(type="StoredLabels"),
            transforms=[dict(type="CMOM", ratio=0.75)],
            losses=[dict(type="DecodeLoss"), dict(type="FATCLoss", things=_things, weight=0.01)],
        ),
    ),
)
custom_hooks = [dict(type="FeatureBankHook", branch="source")]
train_dataloader = dict(dataset=dict(source=dict(labels="all")))
optim_wrapper = dict(optimizer=dict(lr=5e-4))
train_cfg = dict(
    stages=[dict(pseudo_labels=dict(policy=dict(type="IAST", alpha=0.2, beta=0.9, gamma=8)))]
)

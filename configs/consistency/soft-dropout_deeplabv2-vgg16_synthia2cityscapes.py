# Table 1b: SL + Dropout.
_base_ = "./consistency_deeplabv2-vgg16_synthia2cityscapes.py"
model = dict(
    branches=dict(target=dict(transforms=[], losses=[dict(type="ConsistencyLoss", labels="soft")]))
)
train_dataloader = dict(dataset=dict(target_pairs=False))

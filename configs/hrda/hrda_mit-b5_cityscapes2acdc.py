_base_ = "./hrda_mit-b5_gta2cityscapes.py"

_acdc = dict(type="ACDCDataset", size=(1080, 1920))
_without_margins = _base_.train_dataloader.dataset.target.pipeline[1:]
train_dataloader = dict(
    dataset=dict(
        source=dict(type="CityscapesStillsDataset", size=(1024, 2048)),
        target=_acdc | dict(pipeline=_without_margins),
    )
)
val_dataloader = test_dataloader = dict(dataset=_acdc)

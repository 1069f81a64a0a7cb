# Tables 1b and 3.
_base_ = "./consistency_deeplabv2-vgg16_gta2cityscapes.py"
train_dataloader = dict(dataset=dict(source=_base_.sources.synthia))

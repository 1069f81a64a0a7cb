_base_ = "../daformer/daformer_mit-b5_gta2cityscapes.py"
model = dict(branches=dict(masked=_base_.masked))

_base_ = "../hrda/hrda_mit-b5_synthia2cityscapes.py"
model = dict(branches=dict(masked=_base_.masked))

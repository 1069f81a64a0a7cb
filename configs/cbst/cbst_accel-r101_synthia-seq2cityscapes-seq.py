_base_ = ["../_base_/setups/accel-r101_synthia-seq2cityscapes-seq.py", "../_base_/methods/cbst.py"]

model = dict(branches=_base_.branches)
train_cfg = dict(stages=_base_.stages)

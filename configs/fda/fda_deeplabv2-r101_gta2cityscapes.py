_base_ = ["../_base_/setups/deeplabv2-r101_gta2cityscapes.py", "../_base_/methods/fda.py"]

model = dict(branches=_base_.branches)
param_scheduler = dict(horizon=150_000)
train_cfg = dict(max_iters=100_000)

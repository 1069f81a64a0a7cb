_base_ = ["../_base_/setups/accel-r101_viper2cityscapes-seq.py", "../_base_/methods/advent.py"]

model = dict(branches=_base_.branches)
optim_wrapper = dict(discriminator_optimizer=_base_.adam)

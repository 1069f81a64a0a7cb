_base_ = ["../_base_/setups/r18_idda2camvid-video.py", "../_base_/methods/cbst.py"]

model = dict(branches=_base_.branches)
_rounds = [dict(pseudo_labels=dict(policy=dict(type="CBST", share=share))) for share in (0.2, 0.25)]
train_cfg = dict(
    stages=[
        _base_.warmup,
        _base_.adapting | _rounds[0],
        dict(begin=0.9, lr_factor=0.4) | _rounds[1],
    ]
)

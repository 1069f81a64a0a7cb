# The paper's perturbations with nothing added. In so few steps the teacher barely moves.
_base_ = "../_base_/setups/r18_idda2camvid-video.py"

_target = dict(
    domain="target",
    labeler=dict(type="TeacherLabels"),
    transforms=[dict(type="CowMaskMix")],
    perturbations=[dict(type="ChannelDropout", rate=0.3)],
    losses=[dict(type="ConsistencyLoss", labels="hard")],
)
model = dict(branches=dict(target=_target))
custom_hooks = [dict(type="EMATeacherHook", momentum=0.999, evaluate="student")]
train_dataloader = dict(dataset=dict(target_pairs=True))

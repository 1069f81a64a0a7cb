_weights = "https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/segformer"
model = dict(
    type="UDASegmentor",
    segmentor=dict(
        type="EncoderDecoder",
        data_preprocessor=dict(
            type="SegDataPreProcessor",
            mean=[123.675, 116.28, 103.53],
            std=[58.395, 57.12, 57.375],
            bgr_to_rgb=True,
        ),
        backbone=dict(
            type="MiT",
            embed_dims=64,
            num_layers=[3, 6, 40, 3],
            num_heads=[1, 2, 5, 8],
            drop_path_rate=0.1,
            init_cfg=dict(type="Pretrained", checkpoint=f"{_weights}/mit_b5_20220624-658746d9.pth"),
        ),
        decode_head=dict(
            type="DAFormerHead",
            in_channels=[64, 128, 320, 512],
            in_index=[0, 1, 2, 3],
            channels=256,
            num_classes=19,
            dropout_ratio=0.1,
            norm_cfg=dict(type="BN"),
            loss_decode=dict(type="WeightedCrossEntropy", over_all_pixels=True),
        ),
        test_cfg=dict(mode="whole"),
    ),
)

"""A mask, a loss and a dataset from outside the package."""

import torch

from mmuda.adaptation import LossTerm, SourceMixer
from mmuda.datasets import DemoDataset
from mmuda.registry import DATASETS, MODELS


@MODELS.register_module()
class StripeMix(SourceMixer):
    """Pastes upright stripes of the source onto the target."""

    def mask(self, top):
        columns = torch.arange(top.size[1], device=top.frames.device) + torch.randint(32, ())
        return (columns % 32 < 16).expand_as(top.frames[:, :, 0])


@MODELS.register_module()
class MaxSquaresLoss(LossTerm):
    """Rewards confident predictions."""

    def forward(self, prediction, clip):
        return {
            "loss_squares": 0.1 * (1 - prediction.main.logits.softmax(1).square().sum(1).mean())
        }


@DATASETS.register_module()
class HazyDataset(DemoDataset):
    """The demo world through a dirty lens."""

    def read_frame(self, frame):
        return super().read_frame(frame) // 2 + 100

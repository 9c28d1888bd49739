"""Cut images into patches and make each a token, as in a ViT.

PatchEmbedding(channels, patch, d_model) cuts an image into squares of
patch by patch pixels, which do not overlap. One projection takes all of
a square's numbers, in every channel, to d_model. The tokens go left to
right, and then top to bottom. An image need not be square.

    images  batch channels rows*patch columns*patch
    result  batch rows*columns d_model

nn.Linear or nn.Conv2d, a bias or none, and the order of the numbers
within a patch are yours. The grader works out how your parameters are
laid out, and puts its own numbers in them.

Floats may be float64, and inputs need not be contiguous.

A pixel at the top right changes token 2 of 6, and no other:

>>> embed, images = PatchEmbedding(3, 2, 8), torch.zeros(2, 3, 4, 6)
>>> images[1, 1, 0, 5] = 1
>>> before, after = embed(images)
>>> ((after - before).abs().amax(dim=-1) > 1e-5).int().tolist()
[0, 0, 1, 0, 0, 0]
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class PatchEmbedding(nn.Module):
    def __init__(self, channels: int, patch: int, d_model: int) -> None:
        super().__init__()

    def forward(
        self, images: Float[Tensor, "batch channels rows*patch=height columns*patch=width"]
    ) -> Float[Tensor, "batch rows*columns=seq d_model"]:
        raise NotImplementedError

"""Write CLIP's loss, which matches each image with its own text.

Row i of images and row i of texts are a pair. The logit of an image and
a text is their cosine similarity, divided by the temperature. Take the
mean cross-entropy of each image picking its text among all the texts,
and that of each text picking its image. Return the average of the two,
as a tensor with no axes.

No row is all zeros. The temperature may be as low as 0.01.
F.cross_entropy is allowed.

    images, texts  batch d_model

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch.

A pair has the logit 1, and any other image and text have 0:

>>> eye = torch.eye(2)
>>> round(contrastive_loss(5 * eye, eye, temperature=1.).item(), 4)
0.3133
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor


def contrastive_loss(
    images: Float[Tensor, "batch d_model"],
    texts: Float[Tensor, "batch d_model"],
    temperature: float,
) -> Float[Tensor, ""]:
    raise NotImplementedError

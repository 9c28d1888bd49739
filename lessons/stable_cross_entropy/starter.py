"""Write a cross-entropy loss that neither overflows nor underflows.

The loss of one example is -log(softmax(its logits)[its target]). Return the
mean over the batch, as a tensor with no axes. Logits are finite but may be
huge, and far apart, within a row and between rows.

    logits   batch vocab
    targets  batch

Floats may be float64, and inputs need not be contiguous.

Rule: no built-in cross_entropy, softmax, log_softmax or logsumexp.

Equal logits give log(2) in the first row, and the second row adds 0:

>>> logits = torch.tensor([[1000., 1000.], [-1000., -2000.]])
>>> round(stable_cross_entropy(logits, torch.tensor([1, 0])).item(), 4)
0.3466
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def stable_cross_entropy(
    logits: Float[Tensor, "batch vocab"], targets: Int[Tensor, "batch"]
) -> Float[Tensor, ""]:
    raise NotImplementedError

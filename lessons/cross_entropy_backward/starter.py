"""Write the gradient of the cross-entropy loss by the logits.

A position's loss is -log(softmax(its logits)[its target]). A target of
-100 marks a position that does not count, and the loss is the mean
over those that do; there is at least one. The targets are already
lined up with the logits. Logits may be in the hundreds. Leave the
arguments as they are.

    logits   batch seq vocab
    targets  batch seq
    result   batch seq vocab

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd, and no loop over batch or seq.

>>> targets = torch.tensor([[0, -100]])
>>> cross_entropy_backward(torch.zeros(1, 2, 2), targets) + 0  # no -0.0
tensor([[[-0.5000,  0.5000],
         [ 0.0000,  0.0000]]])
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor


def cross_entropy_backward(
    logits: Float[Tensor, "batch seq vocab"], targets: Int[Tensor, "batch seq"]
) -> Float[Tensor, "batch seq vocab"]:
    raise NotImplementedError

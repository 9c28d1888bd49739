"""Get the gradients of one large batch from several small ones.

model(tokens[i]) gives the logits of micro-batch i, as (batch, seq,
vocab), already lined up with targets[i]. A target of -100 does not
count. The loss is the mean cross-entropy of all the targets that do,
in all micro-batches. There is at least one, but a micro-batch may have
none.

Leave the gradient of that loss in each parameter's .grad, which may
still hold that of the last step. Return the loss, as a float.

    tokens, targets  n_micro batch seq

Inputs need not be contiguous.

Rule: memory is short. Give the model one micro-batch at a time, and
call backward for it before the next.

Three targets count. Two of them are token 0, and one is token 1:

>>> model = nn.Embedding.from_pretrained(torch.zeros(1, 2), freeze=False)
>>> targets = torch.tensor([[[0, 0]], [[1, -100]]])
>>> round(accumulate_gradients(model, 0 * targets, targets), 4)
0.6931
>>> model.weight.grad
tensor([[-0.1667,  0.1667]])
"""

import torch
import torch.nn.functional as F
from jaxtyping import Int
from torch import Tensor, nn


def accumulate_gradients(
    model: nn.Module,
    tokens: Int[Tensor, "n_micro batch seq"],
    targets: Int[Tensor, "n_micro batch seq"],
) -> float:
    raise NotImplementedError

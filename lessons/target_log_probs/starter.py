"""Find the log-probability that a model gave to each target token.

result[b, t] is log(softmax(logits[b, t]))[targets[b, t]]. The targets are
already lined up with the logits, so there is no shift. The result must be
right even where the probability itself is too small for a float.

    logits   batch seq vocab
    targets  batch seq
    result   batch seq

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch or seq, and no built-in cross_entropy or nll_loss.

>>> logits = torch.tensor([[[0., -200.], [0., -200.]]])
>>> target_log_probs(logits, torch.tensor([[1, 0]])).tolist()
[[-200.0, 0.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def target_log_probs(
    logits: Float[Tensor, "batch seq vocab"], targets: Int[Tensor, "batch seq"]
) -> Float[Tensor, "batch seq"]:
    raise NotImplementedError

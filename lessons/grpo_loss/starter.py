"""Write GRPO's clipped loss, with its penalty for leaving a reference.

The three log-probabilities are those of the sampled tokens: under the
model now, the model that sampled them, and a frozen reference. With A
for the advantage of its sequence, each token has

    ratio = exp(log_prob - old_log_prob)
    gain = min(ratio * A, clamp(ratio, 1 - clip, 1 + clip) * A)
    gap = ref_log_prob - log_prob
    loss = -gain + beta * (exp(gap) - gap - 1)

Average each sequence's losses over its real tokens, where mask is True;
each has at least one. Return the mean over the sequences, as a tensor
with no axes.

    log_probs, old_log_probs, ref_log_probs, mask  batch seq
    advantages                                     batch

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch or seq.

The ratios 2 and 1 become 1.5 and 1:

>>> new = torch.tensor([[0.5, 0.5]]).log()
>>> old = torch.tensor([[0.25, 0.5]]).log()
>>> mask = torch.tensor([[True, True]])
>>> grpo_loss(new, old, new, torch.ones(1), mask, clip=0.5, beta=0.1)
tensor(-1.2500)
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def grpo_loss(
    log_probs: Float[Tensor, "batch seq"],
    old_log_probs: Float[Tensor, "batch seq"],
    ref_log_probs: Float[Tensor, "batch seq"],
    advantages: Float[Tensor, "batch"],
    mask: Bool[Tensor, "batch seq"],
    clip: float,
    beta: float,
) -> Float[Tensor, ""]:
    raise NotImplementedError

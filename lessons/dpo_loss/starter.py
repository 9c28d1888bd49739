"""Write the loss of direct preference optimisation (DPO).

Each example has two sequences: 0 is the chosen one, and 1 the rejected.
A sequence is a prompt, a response, and perhaps padding. is_response is
True at the response's tokens, and so never at position 0. The logits at
position t predict the token at t+1.

A sequence's log_prob is the sum of the log-probabilities of its
response's tokens. ref_log_probs has that sum under a frozen model.

    reward = beta * (log_prob - ref_log_prob)
    loss = -log(sigmoid(chosen reward - rejected reward))

Return the mean over the batch, as a tensor with no axes. The rewards
may be hundreds apart.

    logits               batch 2 seq vocab
    tokens, is_response  batch 2 seq
    ref_log_probs        batch 2

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch or seq.

The chosen token has probability 3/4, and the rejected 1/4:

>>> logits = torch.tensor([1., 3.]).log().expand(1, 2, 2, 2)
>>> tokens = torch.tensor([[[0, 1], [0, 0]]])
>>> is_response = torch.tensor([[[False, True], [False, True]]])
>>> dpo_loss(logits, tokens, is_response, torch.zeros(1, 2), beta=1.)
tensor(0.2877)
"""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor


def dpo_loss(
    logits: Float[Tensor, "batch 2 seq vocab"],
    tokens: Int[Tensor, "batch 2 seq"],
    is_response: Bool[Tensor, "batch 2 seq"],
    ref_log_probs: Float[Tensor, "batch 2"],
    beta: float,
) -> Float[Tensor, ""]:
    raise NotImplementedError

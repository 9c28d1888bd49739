"""Decide how many drafted tokens to keep (speculative sampling).

The last n_draft of `tokens` were drafted by a small model, and at least
one token comes before them. Draft i was drawn from draft_probs[:, i].
The target model has then read all the tokens: target_probs[:, t] is its
distribution for the token after position t.

Let p and q be the target's and the draft's distributions for draft i.
It is accepted if uniform[:, i] < p[token] / q[token], and all earlier
drafts were. Return (n_accepted, next_probs): their number, as int64,
and the distribution of the token after them. That is max(p - q, 0) of
the first rejected draft, scaled to sum to 1. If none is rejected, it is
the target's distribution after the last. p may equal q, or hold zeros.

    tokens        batch seq
    draft_probs   batch n_draft vocab
    target_probs  batch seq vocab
    uniform       batch n_draft
    n_accepted    batch
    next_probs    batch vocab

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch.

The draft is token 0, and 0.9 is not below 0.25 / 0.5:

>>> tokens, q = torch.tensor([[1, 0]]), torch.tensor([[[.5, .5]]])
>>> p = torch.tensor([[[.25, .75], [.5, .5]]])
>>> speculative_accept(tokens, q, p, uniform=torch.tensor([[.9]]))
(tensor([0]), tensor([[0., 1.]]))
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor


def speculative_accept(
    tokens: Int[Tensor, "batch seq"],
    draft_probs: Float[Tensor, "batch n_draft vocab"],
    target_probs: Float[Tensor, "batch seq vocab"],
    uniform: Float[Tensor, "batch n_draft"],
) -> tuple[Int[Tensor, "batch"], Float[Tensor, "batch vocab"]]:
    raise NotImplementedError

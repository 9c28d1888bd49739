"""Find likely continuations of each prompt by beam search.

model(tokens) takes whole sequences, as (rows, length) for any number of
rows, and gives the logits of each one's next token, as (rows, vocab).

A beam's score is the sum of the log-probabilities of its new tokens.
Each prompt starts as one beam, with the score 0. At each of n_steps
steps, extend each of its beams by every token, and keep the n_beams
best. There is no end token, no two scores are equal, n_steps >= 1 and
n_beams <= vocab. Return (sequences, scores), best first.

    prompt     batch seq
    sequences  batch n_beams seq+n_steps
    scores     batch n_beams

Inputs need not be contiguous.

Rule: no loop over the prompts or the beams.

Token 0 is the likelier start, but token 1 leads to more:

>>> table = torch.tensor([[.4, .3, .3], [.9, .06, .04], [.5, .4, .1]])
>>> def model(tokens): return table[tokens[:, -1]].log()
>>> sequences, scores = beam_search(model, torch.tensor([[2]]), 2, 2)
>>> sequences.tolist(), scores.exp()
([[[2, 1, 0], [2, 0, 0]]], tensor([[0.3600, 0.2000]]))
"""

from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor


def beam_search(
    model: Callable[[Tensor], Tensor], prompt: Int[Tensor, "batch seq"], n_beams: int, n_steps: int
) -> tuple[Int[Tensor, "batch n_beams seq+n_steps"], Float[Tensor, "batch n_beams"]]:
    raise NotImplementedError

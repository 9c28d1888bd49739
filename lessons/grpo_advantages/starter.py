"""Score each sampled answer against the others to its prompt (GRPO).

Each prompt was answered n_samples times, and n_samples is at least 2.
The answers to one prompt stand next to each other. With the mean and
the standard deviation of the rewards of an answer's own prompt,

    advantage = (reward - mean) / (std + 1e-4)

std divides by n_samples - 1, as torch.std does. All of a prompt's
rewards may be equal. The result is in the order of the rewards.

    rewards  n_prompts*n_samples
    result   n_prompts*n_samples

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over the prompts.

>>> rewards = torch.tensor([0., 1., 2., 5., 5., 5.])
>>> grpo_advantages(rewards, n_samples=3).round(decimals=2).tolist()
[-1.0, 0.0, 1.0, 0.0, 0.0, 0.0]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def grpo_advantages(
    rewards: Float[Tensor, "n_prompts*n_samples=batch"], n_samples: int
) -> Float[Tensor, "n_prompts*n_samples=batch"]:
    raise NotImplementedError

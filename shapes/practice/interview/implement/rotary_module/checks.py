from typing import Any

import torch
import torch.nn.functional as F
from shapes.lessons.attention_module import checks as plain
from torch import Tensor

from shapes.experiments.cases import Draw
from shapes.practice.grader.checks import Checks


def inputs(
    draw: Draw, batch: int = 2, seq: int = 7, n_heads: int = 3, n_pairs: int = 4
) -> dict[str, Any]:
    arguments: dict[str, Any] = plain.inputs(draw, batch, seq, n_heads, 2 * n_pairs)
    return arguments


def reference(d_model: int, n_heads: int, x: Tensor, weights: Any) -> Tensor:
    def turned(heads: Tensor) -> Tensor:
        """As complex numbers."""
        pairs = torch.complex(*heads.chunk(2, dim=-1))
        speeds = torch.logspace(0, -4, pairs.size(3) + 1, dtype=x.dtype)[:-1]
        pairs = pairs * torch.exp(1j * torch.arange(x.size(1))[:, None] * speeds)
        return torch.cat([pairs.real, pairs.imag], dim=-1)

    projected = (plain.linear(x, weights, name) for name in "qkv")
    q, k, v = (each.unflatten(-1, (n_heads, -1)).transpose(1, 2) for each in projected)
    heads = F.scaled_dot_product_attention(turned(q), turned(k), v, is_causal=True)
    return plain.linear(heads.transpose(1, 2).flatten(2), weights, "o")


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"batch": 1, "seq": 64}],
    layers=plain.CHECKS.layers,
    rules=plain.CHECKS.rules,
)

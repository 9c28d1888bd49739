from typing import NamedTuple

import torch
from shapes.lessons.attention_module import checks as uncached
from torch import Tensor

from shapes.practice.grader.checks import Checks


class Observed(NamedTuple):
    result_of_the_first_call: Tensor
    result_of_one_more_token: Tensor
    result_of_a_third_call: Tensor
    result_after_reset: Tensor


def inputs(draw, batch=2, seq=5, chunk=6, n_heads=3, d_head=4):
    draw.require(d_head >= 2)
    d_model = n_heads * d_head
    return {
        "d_model": d_model,
        "n_heads": n_heads,
        "x": draw.normal(batch, seq, d_model),
        "second_x": draw.normal(batch, 1, d_model),
        "third_x": draw.normal(batch, chunk, d_model),
        "x_after_reset": draw.normal(batch, 2, d_model),
    }


def observe(module, x, second_x, third_x, x_after_reset):
    results = [module(piece) for piece in (x, second_x, third_x)]
    module.reset()
    after_reset = module(x_after_reset)
    module.reset()
    module(torch.cat([x_after_reset, x_after_reset]))  # another batch size must not raise
    return Observed(*results, after_reset)


def reference(d_model, n_heads, x, second_x, third_x, x_after_reset, weights):
    whole = uncached.reference(d_model, n_heads, torch.cat([x, second_x, third_x], dim=1), weights)
    pieces = whole.split([x.shape[1], 1, third_x.shape[1]], dim=1)
    return Observed(*pieces, uncached.reference(d_model, n_heads, x_after_reset, weights))


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True, "batch": 1, "seq": 57}],  # 64 tokens in all
    layers=uncached.CHECKS.layers,
    rules=[uncached.NO_BUILT_IN],
    gradients=False,  # a cache may be written in place, or detached
    observe=observe,
    survey=lambda module, x, *later: module(x),
)

import torch.nn.functional as F
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd


def inputs(draw, batch=2, n_heads=3, seq=5, d_head=4, spread=1.0):
    shape = (batch, n_heads, seq, d_head)
    return {
        "grad_out": draw.normal(*shape),
        "q": draw.normal(*shape, std=spread),
        "k": draw.normal(*shape, std=spread),
        "v": draw.normal(*shape),
    }


def reference(grad_out, q, k, v):
    return vjp(F.scaled_dot_product_attention, (q, k, v), grad_out)[1]


CHECKS = Checks(
    inputs,
    reference,
    parts="grad_q grad_k grad_v",
    cases=[{"coarse": True}, {"spread": 2.0}],
    rules=[NoAutograd()],
    gradients=False,
)

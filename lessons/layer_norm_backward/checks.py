import torch
import torch.nn.functional as F
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd


def inputs(draw, batch=2, seq=3, d_model=5, eps=0.05, constant=False):
    x = draw.normal(batch, seq, d_model)
    if constant:
        x[0, 0] = 1
    return {
        "grad_out": draw.normal(batch, seq, d_model),
        "x": x,
        "gain": draw.normal(d_model),
        "eps": eps,
    }


def reference(grad_out, x, gain, eps):
    def forward(x, gain, bias):
        return F.layer_norm(x, gain.shape, gain, bias, eps)

    return vjp(forward, (x, gain, torch.zeros_like(gain)), grad_out)[1]


CHECKS = Checks(
    inputs,
    reference,
    parts="grad_x grad_gain grad_bias",
    cases=[{"coarse": True}, {"constant": True}, {"eps": 1e-5}],
    rules=[NoAutograd()],
    gradients=False,
)

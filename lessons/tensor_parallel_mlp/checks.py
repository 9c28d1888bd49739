import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks


def inputs(draw, batch=2, seq=5, d_model=7, n_devices=3, d_shard=4):
    d_ff = n_devices * d_shard
    return {
        "x": draw.normal(batch, seq, d_model),
        "w1": draw.weight(d_model, d_ff),
        "b1": draw.normal(d_ff),
        "w2": draw.weight(d_ff, d_model),
        "b2": draw.normal(d_model),
        "n_devices": n_devices,
    }


def reference(x, w1, b1, w2, b2, n_devices):
    hidden = F.gelu(F.linear(x, w1.T, b1))
    owners = torch.arange(len(b1)) * n_devices // len(b1)
    partials = [(hidden * (owners == device)) @ w2 for device in range(n_devices)]
    return torch.stack(partials), F.linear(hidden, w2.T, b2)


CHECKS = Checks(inputs, reference, parts="partials out")

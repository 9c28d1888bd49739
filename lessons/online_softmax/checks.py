import torch

from shapes.practice.grader.checks import Checks


def inputs(draw, batch=2, q_seq=3, block=4, d_head=5, past=6, spread=1.0, offset=0.0):
    row_max = torch.full((batch, q_seq), -torch.inf, dtype=draw.dtype)
    earlier = draw.normal(batch, q_seq, past, std=spread) + offset
    if past:
        row_max = earlier.amax(dim=-1)
    weights = (earlier - row_max[..., None]).exp()
    return {
        "scores": draw.normal(batch, q_seq, block, std=spread).add_(offset),
        "v": draw.normal(batch, block, d_head),
        "row_max": draw.laid_out(row_max),
        "row_sum": draw.laid_out(weights.sum(dim=-1)),
        "weighted": draw.laid_out(weights @ draw.normal(batch, past, d_head)),
    }


def reference(scores, v, row_max, row_sum, weighted):
    """The definitions without any shift, in float64, where exp does not overflow."""
    new_max = torch.cat([row_max[..., None], scores], dim=-1).max(dim=-1).values
    old, new, unit = row_max.double().exp(), scores.double().exp(), new_max.double().exp()
    total = (old * row_sum + new.sum(dim=-1)) / unit
    mixed = (old[..., None] * weighted + new @ v.double()) / unit[..., None]
    return new_max, total.to(v.dtype), mixed.to(v.dtype)


CHECKS = Checks(
    inputs,
    reference,
    parts="row_max row_sum weighted",
    cases=[
        {"coarse": True},
        {"past": 0},
        {"offset": 120.0},  # a bare exp overflows
        {"offset": -120.0, "past": 0},  # or underflows
        {"spread": 60.0},  # the old maximum and the block's lie far apart
    ],
    gradients=False,
)

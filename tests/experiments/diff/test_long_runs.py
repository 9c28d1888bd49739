"""Runs of which only a stretch is kept, as those of any full-size model are."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import shapes
from shapes.experiments.diff import judging, survey
from tests.experiments.diff.programs import load

CACHED = """\
import torch

def rotate(x, start):
    positions = start + torch.arange(x.size(1))
    angles = positions[:, None] * 100 ** -torch.linspace(0, 1, 8)
    low, high = x.chunk(2, dim=-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)

def step(w, ids, caches, start):
    x = w["tokens"][ids]
    for (wq, wk, wv), cache in zip(w["layers"], caches):
        end = start + x.size(1)
        q = rotate(x @ wq, start)
        cache[0, :, start:end] = rotate(x @ wk, start)
        cache[1, :, start:end] = x @ wv
        scores = q @ cache[0, :, :end].mT / 4
        allowed = torch.ones(x.size(1), end, dtype=torch.bool).tril(start)
        weights = scores.masked_fill(~allowed, -torch.inf).softmax(dim=-1)
        x = x + (weights @ cache[1, :, :end]).tanh()
    return x @ w["head"]

def model(w, ids):
    caches, chunks = torch.zeros(12, 2, len(ids), 9, 16), ids.split([3, 1, 1], dim=1)
    return torch.cat([step(w, c, caches, start) for c, start in zip(chunks, (0, 3, 4))], dim=1)
"""


def full_pass(w, ids):
    angles = torch.arange(ids.size(1))[:, None] * 100 ** -torch.linspace(0, 1, 8).repeat(2)
    x = w["tokens"][ids]
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    for layer in w["layers"]:
        q, k, v = (x @ weight for weight in layer)
        q, k = (t * cos + torch.cat([-t[..., 8:], t[..., :8]], dim=-1) * sin for t in (q, k))
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).tanh()
    return x @ w["head"]


def weights(dtype=torch.float32):
    torch.manual_seed(0)
    shapes = {"tokens": (37, 16), "layers": (12, 3, 16, 16), "head": (16, 37)}
    drawn = {name: torch.randn(shape) / (len(shape) - 1) ** 2 for name, shape in shapes.items()}
    return {name: nn.Parameter(weight.to(dtype)) for name, weight in drawn.items()}


@pytest.fixture(autouse=True)
def every_run_is_long(monkeypatch):
    monkeypatch.setattr(survey, "KEPT_WHOLE", 100)


def inputs(batch):
    return {torch.arange(3, 3 + 5 * batch).view(batch, 5): "batch seq"}


@pytest.mark.parametrize(
    ("batch", "old", "new", "said"),
    [
        (2, "start + torch.arange", "torch.arange", "It is 0, not 3."),
        (1, "rotate(x @ wk, start)", "rotate(x @ wk, 0)", "It is 0, not 3."),
        (2, "tril(start)", "tril(start - (start > 0))", "only at 1 of 4 entries"),
        (2, "tril(start)", "tril()", "3 of 4 entries"),
        (1, ".mT / 4", ".mT * 20", "constant factor, 80"),
    ],
)
def test_a_bug_of_cached_steps_is_located(tmp_path, batch, old, new, said):
    (names, line), w = load(tmp_path, CACHED, old, new), weights()
    result = shapes.diff(
        lambda ids: names["model"](w, ids), lambda ids: full_pass(w, ids), inputs(batch), fix=False
    )
    assert result.locations[0].line == line
    assert said in " ".join(str(result).split())


def test_a_right_operand_is_not_made_to_fit_a_wrong_position():
    w = weights()
    places, first = nn.Parameter(torch.randn(9, 16)), w["layers"][0]

    def embedded(ids, start):
        return w["tokens"][ids] + places[torch.arange(start, start + ids.size(1))]

    def mixed(x):
        return (x @ first[0]).tanh().cumsum(1) @ first[1]

    def mine(ids):
        prompt, total = mixed(embedded(ids[:, :3], 0)), embedded(ids[:, :3], 0) @ first[0]
        total = total.tanh().sum(1, keepdim=True) + (embedded(ids[:, 3:4], 4) @ first[0]).tanh()
        return torch.cat([prompt, total @ first[1]], dim=1)

    result = shapes.diff(mine, lambda ids: mixed(embedded(ids, 0))[:, :4], inputs(2), fix=False)
    assert "It is 4, not 3." in str(result)


def test_a_model_cast_to_half_precision_agrees_with_the_original(monkeypatch):
    monkeypatch.setattr(judging, "_FAR", 0.005)  # as twelve tiny layers round little
    half, full = weights(torch.bfloat16), weights()
    result = shapes.diff(
        lambda ids: full_pass(half, ids), lambda ids: full_pass(full, ids), inputs(6), fix=False
    )
    assert result.agrees

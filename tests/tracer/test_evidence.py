"""Each name says what it rests on, and whether that is a guess."""

import pytest
import torch

import shapes
from shapes.common.errors import InputError
from shapes.tracer.rules.table import RULES


def last_axes(trace):
    return [(axis.name, axis.evidence, axis.is_guess) for axis in trace.steps[-1].outputs[0].axes]


def test_declared_names_and_roles_are_no_guesses():
    x = torch.randn(4, 5, 16)
    with shapes.trace({x: "batch seq d_model"}, {"n_heads": 4}) as trace:
        q = x.view(4, 5, 4, 4).transpose(1, 2)
        (q @ q.mT).softmax(-1) @ q
    assert last_axes(trace) == [
        ("batch", "declared", False),
        ("n_heads", "role", False),
        ("seq", "declared", False),
        ("d_model/n_heads", "arithmetic", False),
    ]


def test_what_follows_from_a_guess_is_a_guess():
    x, w = torch.randn(2, 12), torch.nn.Parameter(torch.randn(12, 7))
    with shapes.trace({x: "batch d_model"}, {"rank": 7}) as trace:
        torch.cat([x, x @ w], 1)
    projected = trace.steps[0].outputs[0].axes[1]
    assert (projected.evidence, projected.is_guess) == ("size", True)
    assert last_axes(trace)[1] == ("d_model+rank", "arithmetic", True)


def test_a_rule_that_crashes_warns_and_the_trace_goes_on(monkeypatch):
    monkeypatch.setitem(RULES, "permute", RULES["permute"]._replace(axes=lambda space, op: 1 / 0))
    x = torch.randn(2, 3)
    with shapes.trace({x: "batch seq"}) as trace:
        y = x.permute(1, 0)
    with pytest.warns(UserWarning, match="shapes could not follow the axes of permute"):
        assert trace.axes(y) == ("?3", "?2")


def test_a_listing_marks_guesses_and_why_explains_them():
    x, w = torch.randn(2, 12), torch.nn.Parameter(torch.randn(12, 7))
    with shapes.trace({x: "batch d_model"}, {"rank": 7}) as trace:
        y = (x @ w)[:, :5]
    assert "batch rank?" in str(trace)
    assert "marks a guess" in str(trace)
    assert trace.why("rank").startswith("rank = 7, a guess: it is the only one of your names")
    declared, sliced, line = trace.why(y).splitlines()
    assert declared == "batch = 2: you or an annotation gave it."
    assert (sliced, line.split("  ")[-1]) == ("5: the code says so.", "y = (x @ w)[:, :5]")
    with pytest.raises(InputError, match="rank"):
        trace.why("rnak")


def test_bare_numbers_are_not_counted_as_named():
    x = torch.randn(2, 12)
    with shapes.trace({x: "batch d_model"}) as trace:
        x.view(2, 1, 3, 4)
    assert "with 1 of 4 axes named. 3 are bare numbers." in str(trace)

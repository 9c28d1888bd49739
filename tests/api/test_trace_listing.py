import dataclasses
import io
import json
import sys

import pytest
import torch

import shapes
from shapes.tracer import recorder


def traced(function):
    x = torch.ones(2, 5, 12)
    with shapes.trace({x: "batch seq d_model"}, {"n_heads": 4}) as trace:
        function(x)
    return trace


def right(x):
    heads = x.view(2, 5, 4, 3)
    return heads.sum(-1)


def wrong(x):
    return x.view(2, 4, 5, 3)


def test_a_trace_prints_its_source_and_a_listing_takes_options():
    trace = traced(right)
    assert "heads = x.view(2, 5, 4, 3)" in str(trace) == repr(trace)
    listing = trace.listing(math_only=True, sizes=True, only="right")
    assert "x.view" not in str(listing) + listing._repr_html_()
    assert "batch=2 seq=5 n_heads=4" in str(listing)
    with pytest.raises(ValueError, match="Did you mean 'right'"):
        trace.listing(only="rihgt")


def test_steps_can_be_written_as_json():
    text = json.dumps([dataclasses.asdict(step) for step in traced(right).steps])
    assert [step["op"] for step in json.loads(text)] == ["view", "sum"]


def test_printing_needs_no_unicode(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    assert str(traced(lambda x: [right(x) for _ in range(3)])).isascii()


def test_assert_clean(monkeypatch):
    traced(right).assert_clean()
    with pytest.raises(AssertionError, match=r"(?s)view-cuts-axes.*x\.view\(2, 4, 5, 3\)"):
        traced(wrong).assert_clean()
    with pytest.raises(AssertionError, match="Nothing was tracked"):
        traced(lambda x: x).assert_clean()
    monkeypatch.setattr(recorder, "OP_LIMIT", 1)
    with pytest.raises(AssertionError, match="limit"):
        traced(right).assert_clean()

"""Rounding that more exact floats do not undo: in a router's choice, and in a stored table."""

import copy
import functools

import pytest
import torch
from torch import nn

import shapes
from shapes.experiments.diff import widening
from shapes.experiments.diff.tape import Node, compute
from tests.experiments.diff.programs import load

AXES = "tokens d_model"
LISTED = """\
import torch

def listed(model, x):
    for router, experts in zip(model.routers, model.experts):
        weights, chosen = (x @ router).softmax(dim=-1).topk(2)
        y = torch.zeros_like(x)
        for number, expert in enumerate(experts):
            rows, slots = torch.where(chosen == number)
            y.index_add_(0, rows, (x[rows] @ expert).tanh() * weights[rows, slots, None])
        x = x + y
    return x - x.mean(dim=-1, keepdim=True)
"""


def masked(model, x):
    for router, experts in zip(model.routers, model.experts, strict=True):
        probs = (x.float() @ router.float()).softmax(dim=-1)
        gates = (probs * (probs >= probs.topk(2).values[:, 1:])).to(x.dtype)
        x = x + torch.einsum("te,etd->td", gates, (x @ experts).tanh())
    return x - x.mean(dim=-1, keepdim=True)


def experts_and_tokens():
    torch.manual_seed(0)
    model = nn.Module()
    model.routers = nn.Parameter(torch.randn(2, 16, 4) / 8)
    model.experts = nn.Parameter(torch.randn(2, 4, 16, 16) / 2)
    return model, torch.randn(600, 16).bfloat16()


def diff_with(tmp_path, old="", new="", **options):
    names, line = load(tmp_path, LISTED, old, new)
    model, x = experts_and_tokens()
    model.bfloat16()
    result = shapes.diff(
        lambda x: names["listed"](model, x), lambda x: masked(model, x), {x: AXES}, **options
    )
    return result, line, [x, *model.parameters()]


def words(result):
    return " ".join(str(result).split())


def test_right_experts_agree_and_their_tensors_are_left_as_they_were(tmp_path):
    result, _, tensors = diff_with(tmp_path)
    assert result.agrees and "the two, run in float32, agree" in words(result)
    model, x = experts_and_tokens()
    for tensor, before in zip(tensors, [x, *model.bfloat16().parameters()], strict=True):
        assert tensor.dtype is torch.bfloat16 and tensor.equal(before)


def test_a_bug_after_the_router_is_found_and_fixed(tmp_path):
    result, line, _ = diff_with(tmp_path, "x.mean(dim=-1", "x.mean(dim=0")
    assert result.locations[0].line == line and "dim=0" not in result.fix.text
    assert "run again in float32" in words(result)


def test_a_cast_model_agrees_with_the_original():
    model, x = experts_and_tokens()
    cast, before = copy.deepcopy(model).bfloat16(), model.experts.detach().clone()
    result = shapes.diff(lambda x: masked(cast, x), lambda x: masked(model, x.float()), {x: AXES})
    assert result.agrees and "run in float32" in words(result) and model.experts.equal(before)


def test_a_result_of_another_dtype_is_still_a_difference(tmp_path):
    result, _, _ = diff_with(tmp_path, "return x -", "return x.float() -", fix=False)
    assert not result.agrees and "run again" not in words(result)


@pytest.mark.parametrize("hindrance", ["a named dtype", "size"])
def test_what_cannot_run_in_float32_is_told_of_the_choice(tmp_path, monkeypatch, hindrance):
    edit = ("(x @ router)", "(x.bfloat16() @ router)") if hindrance == "a named dtype" else ()
    if hindrance == "size":
        monkeypatch.setattr(widening, "_MOST_BYTES", 1000)
    result, _, tensors = diff_with(tmp_path, *edit, fix=False)
    assert not result.agrees and "so compare in float32" in words(result)
    assert all(tensor.dtype is torch.bfloat16 for tensor in tensors)


def angles(length):
    return torch.arange(length)[:, None] * 100 ** -torch.linspace(0, 1, 16)


def waves(x):
    return x * angles(len(x)).cos().to(x.dtype) + angles(len(x)).sin().to(x.dtype)


STORED_WAVES = """\
def waves(x, table):
    both = table[5 : 5 + len(x)]
    x = x * both[..., 0] + both[..., 1]
    return x.tanh()
"""


def stored_waves(tmp_path, length, old="", new=""):
    """A longer table than the run needs, of another layout, read from an offset."""
    names, line = load(tmp_path, STORED_WAVES, old, new)
    at = torch.cat([torch.rand(5, 16), angles(length + 9)])
    table = torch.stack([at.cos(), at.sin()], dim=-1).bfloat16()
    return functools.partial(names["waves"], table=table), line


def test_a_rounded_table_is_not_blamed_for_a_later_bug(tmp_path):
    mine, line = stored_waves(tmp_path, 11, "x.tanh()", "x.sigmoid()")
    x = experts_and_tokens()[1][:11]
    result = shapes.diff(mine, lambda x: waves(x).tanh(), {x: AXES}, fix=False)
    assert result.locations[0].line == line


def test_a_rounded_table_is_blamed_where_its_rounding_is_the_bug():
    speeds = 100 ** -torch.linspace(0, 1, 16)
    rounded = speeds.bfloat16()

    def turn(x, speeds):
        turned = torch.arange(3000, 3011)[:, None] * speeds.float()
        return x * turned.cos().to(x.dtype)

    x = experts_and_tokens()[1][:11]
    coarse, fine = (functools.partial(turn, speeds=each) for each in (rounded, speeds))
    said = words(shapes.diff(coarse, fine, {x: AXES}, fix=False))
    assert "speeds.float() Yours reads a table of shape (16,) that is stored in bfloat16" in said
    assert "The reference reads a table" in words(shapes.diff(fine, coarse, {x: AXES}))


def test_a_rounded_table_does_not_tip_the_choices_in_float32(tmp_path):
    model, x = experts_and_tokens()
    model.bfloat16()
    stored, _ = stored_waves(tmp_path, len(x))
    listed = load(tmp_path, LISTED)[0]["listed"]
    result = shapes.diff(
        lambda x: listed(model, stored(x)), lambda x: masked(model, waves(x).tanh()), {x: AXES}
    )
    assert result.agrees and "run in float32" in words(result)
    assert "smaller than this rounding" not in words(result)


def test_a_table_that_the_reference_does_not_have_is_warned_of(tmp_path):
    model, x = experts_and_tokens()
    model.bfloat16()
    listed, table = load(tmp_path, LISTED)[0]["listed"], torch.randn(16).bfloat16()
    result = shapes.diff(
        lambda x: listed(model, x) * table, lambda x: masked(model, x), {x: AXES}, fix=False
    )
    assert "keeps its rounding" in words(result)


def test_views_of_one_memory_stay_so_and_an_interruption_loses_nothing():
    with torch.inference_mode():
        made_for_inference = torch.ones(2, dtype=torch.float16)
    cache = torch.zeros(2, 3, dtype=torch.bfloat16)
    column, address = cache[:, 1], cache.data_ptr()
    half = widening.HalfRun("", 0.0, False, {})
    with pytest.raises(KeyboardInterrupt):  # noqa: SIM117
        with widening.in_float32([cache, column, made_for_inference], half):
            column += 1.001
            assert cache[1, 1] == 1.001 and made_for_inference.dtype is torch.float32
            raise KeyboardInterrupt
    assert cache.data_ptr() == address and not column.any()
    assert made_for_inference.dtype is torch.float16


def test_a_kernel_that_has_no_float64_is_replayed_in_float32():
    def third(x):
        if x.dtype is torch.float64:
            raise RuntimeError("not implemented for Double")
        return x / 3

    given = Node(0, "given", (1,), torch.bfloat16)
    step = Node(1, "third", (1,), torch.bfloat16, (given,), third, (given,))
    result = compute(step, {given: torch.ones(1, dtype=torch.float64)}, torch.float64)
    assert result.item() == pytest.approx(1 / 3, rel=1e-6)

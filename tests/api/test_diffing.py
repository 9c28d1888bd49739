import copy
import functools
from pathlib import Path

import pytest
import torch
from torch import nn

import shapes
from shapes.experiments.diff import survey
from tests.experiments.diff.programs import (
    AXES,
    MINE,
    SIZES,
    draw_input,
    draw_weights,
    load,
    reference,
)

TILED = ("k.repeat_interleave(3, dim=1)", "k.repeat(1, 3, 1, 1)")


def diff_with(tmp_path, old="", new="", dtype=torch.float32, layers=1, **options):
    names, line = load(tmp_path, MINE, old, new)
    weights = draw_weights(dtype)

    def stack(layer, x):
        for _ in range(layers):
            x = layer(x, weights)
        return x

    mine, theirs = (functools.partial(stack, layer) for layer in (names["attend"], reference))
    return shapes.diff(mine, theirs, {draw_input(dtype): AXES}, SIZES, **options), line


def words(result):
    return " ".join(str(result).split())


def mlp(seed, dropout=0.0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(24, 9), nn.Tanh(), nn.Dropout(dropout), nn.Linear(9, 5))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_rounding_over_thirty_layers_is_no_difference(tmp_path, dtype):
    result, _ = diff_with(tmp_path, dtype=dtype, layers=30)
    assert result and result.agrees and result.locations == () and result.fix is None


def test_a_bug_within_rounding_is_pointed_out_though_the_two_agree(tmp_path):
    options = {"dtype": torch.bfloat16, "layers": 10, "fix": False}
    right, _ = diff_with(tmp_path, **options)
    wrong, _ = diff_with(tmp_path, "4**-0.5", "3.95**-0.5", **options)
    assert wrong.agrees and "remains" in words(wrong) and "remains" not in words(right)


def test_a_bug_is_located_in_half_precision(tmp_path):
    result, line = diff_with(tmp_path, *TILED, dtype=torch.bfloat16, layers=2, fix=False)
    assert not result and result.locations[0].line == line and result.fix is None


def test_a_model_cast_to_half_precision_agrees_with_the_original():
    theirs = mlp(0)
    mine = copy.deepcopy(theirs).bfloat16()
    result = shapes.diff(lambda x: mine(x.bfloat16()), theirs, {draw_input(): AXES})
    assert result.agrees and "Yours returns bfloat16" in words(result)


def test_a_fix_is_tried_and_the_file_is_left_alone(tmp_path):
    result, line = diff_with(tmp_path, *TILED)
    assert (result.fix.line, result.fix.text) == (line, "    k = k.repeat_interleave(3, dim=1)")
    assert TILED[1] in Path(result.fix.file).read_text()
    assert "yours 0 1 0 1 0 1 theirs 0 0 0 1 1 1" in words(result)
    assert "tried on 3 inputs" in words(result) and "guess" not in words(result)


def test_an_edit_that_holds_only_at_these_sizes_is_not_offered(tmp_path):
    names, _ = load(tmp_path, "def mean(x):\n    return x.sum(1) / 6\n")
    result = shapes.diff(names["mean"], lambda x: x.mean(1), {draw_input(): AXES})
    assert result.fix is None or "7" not in result.fix.text


def test_a_long_run_is_kept_only_around_the_difference(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "KEPT_WHOLE", 1000)
    kept, build = [], survey.Side.__init__

    def counted(side, *arguments):
        build(side, *arguments)
        kept.append(len(side.values))

    monkeypatch.setattr(survey.Side, "__init__", counted)
    result, line = diff_with(tmp_path, *TILED, layers=12, fix=False)
    assert result.locations[0].line == line and 0 < max(kept) < 250


def test_other_weights_are_named_and_no_line_is_blamed():
    result = shapes.diff(mlp(1), mlp(0), {draw_input(): AXES})
    assert not result and result.locations == () and "different weights" in words(result)
    assert "0.weight" in words(result)


def test_one_changed_weight_is_named_alone():
    mine, theirs = mlp(0), mlp(0)
    mine[3].weight.data[0, 0] += 1
    result = shapes.diff(mine, theirs, {draw_input(): AXES})
    assert result.locations == () and "1 of yours: 3.weight" in words(result)


def test_a_wrong_operand_is_shown_where_it_is_used_and_not_where_a_right_step_reads_it():
    def mine(x):
        h = nn.functional.layer_norm(x, [24])
        return h.tanh() * x.sin()

    def theirs(x):
        h = nn.functional.layer_norm(x, [24])
        return h.tanh() * h.sin()

    said = words(shapes.diff(mine, theirs, {draw_input(): AXES}, fix=False))
    assert "return h.tanh() * x.sin() It reads" in said


def test_a_step_inside_a_sequential_is_not_called_its_result():
    mine, theirs = mlp(0), mlp(0)
    mine[1] = nn.Softsign()
    result = shapes.diff(lambda x: mine(x) + 1, lambda x: theirs(x) + 1, {draw_input(): AXES})
    assert "A tensor inside mine is" in words(result)


def test_unmatched_lines_before_a_difference_are_not_passed_over():
    def mine(x):
        y = x.sin()
        return y.exp()

    said = words(shapes.diff(lambda x: mine(x) * x, lambda x: x.cos() * x, {draw_input(): AXES}))
    assert "have parted by here" in said


def test_a_table_is_compared_only_as_far_as_the_reference_has_it():
    def angles(length, theta):
        return torch.arange(length)[:, None] * theta ** -torch.linspace(0, 1, 24)

    weights, table = nn.Parameter(torch.randn(24, 24)), angles(64, 500).cos()
    gain = nn.Parameter(torch.rand(24))

    def mine(x):
        return (x @ weights * gain * table[torch.arange(7)]).tanh()

    def theirs(x):
        return (x @ weights * gain * angles(7, 100).cos()).tanh()

    said = words(shapes.diff(mine, theirs, {draw_input(): AXES}, fix=False))
    assert "only its first (7, d_model=24)" in said and "of 168 entries" in said


def test_a_line_is_not_said_to_agree_for_its_first_step(monkeypatch):
    monkeypatch.setattr(survey, "KEPT_WHOLE", 100)
    torch.manual_seed(0)
    layers = {name: nn.Linear(24, 24) for name in "qkv"}

    def mine(x):
        weights = torch.cat([layers[name].weight for name in "qkv"])
        bias = torch.cat([layers[name].bias for name in "qvk"])
        packed = nn.functional.linear(x, weights, bias)
        q, k, v = packed.unflatten(-1, (3, 6, 4)).permute(2, 0, 3, 1, 4)
        return ((q @ k.mT).softmax(-1) @ v).tanh()

    def theirs(x):
        q, k, v = (layer(x).unflatten(-1, (6, 4)).transpose(1, 2) for layer in layers.values())
        return ((q @ k.mT).softmax(-1) @ v).tanh()

    said = words(shapes.diff(mine, theirs, {draw_input(): AXES}, fix=False))
    assert "They have parted by here" in said


def test_a_table_that_is_made_first_is_not_said_to_follow_the_steps_that_agree():
    weights = nn.Parameter(torch.randn(24, 24))

    def scaled(x, base):
        table = base ** torch.linspace(0, 1, 24)
        h = x @ weights
        return (h * table).tanh() @ weights

    mine, theirs = (functools.partial(scaled, base=base) for base in (3, 2))
    said = words(shapes.diff(mine, theirs, {draw_input(): AXES}, fix=False))
    assert "The activations agree up to" in said


def test_the_line_that_unpacks_swapped_queries_and_keys_is_cited(tmp_path):
    source = """\
def attend(x, w):
    q, k, v = (x @ w).chunk(3, dim=-1)
    scores = q @ k.mT
    return scores.softmax(-1) @ v
"""
    (mine, line), (theirs, _) = load(tmp_path, source, "q, k, v", "k, q, v"), load(tmp_path, source)
    w = torch.randn(24, 12) / 4
    both = (functools.partial(names["attend"], w=w) for names in (mine, theirs))
    result = shapes.diff(*both, {draw_input(): AXES}, fix=False)
    assert line in [place.line for place in result.locations[:3]] and "swapped" in words(result)


def test_the_legend_of_a_picture_is_not_cut_off():
    x = torch.randn(40, 70)
    inputs = {x: "a_long_name_for_the_rows a_long_name_for_the_columns"}
    result = shapes.diff(lambda x: x.sin().tril(), torch.sin, inputs, fix=False)
    assert "# wrong, + partly" in words(result)


def test_a_choice_that_rounding_decided_is_pointed_out():
    def route(x, dtype):
        scores = x.to(dtype) + torch.tensor([0, 1e-3, 0], dtype=dtype)
        return x.cumsum(-1).gather(-1, scores.argmax(-1, keepdim=True))

    inputs = {torch.ones(2, 3, dtype=torch.bfloat16): "batch n_experts"}
    half, full = (functools.partial(route, dtype=d) for d in (torch.bfloat16, torch.float32))
    rounded = words(shapes.diff(half, full, inputs, fix=False))
    wrong = words(shapes.diff(lambda x: -full(x), full, inputs, fix=False))
    assert "Rounding decided" in rounded and "Rounding decided" not in wrong


def test_dropout_makes_a_comparison_meaningless():
    result = shapes.diff(mlp(0, 0.5), mlp(0, 0.5).eval(), {draw_input(): AXES})
    assert not result and "randomness" in words(result) and ".eval()" in words(result)


def test_an_error_of_mine_is_a_result_with_its_cause(tmp_path):
    result, line = diff_with(
        tmp_path, "v.repeat_interleave(3,", "v.repeat_interleave(2,", fix=False
    )
    assert "Yours raises" in words(result) and result.locations[0].line == line


def test_an_error_of_the_reference_blames_nothing_of_mine():
    result = shapes.diff(torch.relu, lambda x: x.view(5), {draw_input(): AXES})
    assert not result and result.locations == () and "The reference raises" in words(result)


@pytest.mark.parametrize("old", ["scores.softmax(dim=-1)", "mean(dim=-1, keepdim=True)"])
def test_gradients_are_compared_on_request(tmp_path, old):
    assert diff_with(tmp_path, old, f"{old}.detach()")[0].agrees
    result, line = diff_with(tmp_path, old, f"{old}.detach()", gradients=True, fix=False)
    assert "gradients differ" in words(result) and result.locations[0].line == line


def test_right_gradients_agree_through_fused_weights(tmp_path):
    assert diff_with(tmp_path, gradients=True)[0].agrees
    result = shapes.diff(mlp(0), mlp(0), {draw_input(): AXES}, gradients=True)
    assert result.agrees and "4 weights" in words(result)


def test_inputs_state_and_the_random_state_are_left_as_they_were():
    x, norm = draw_input(), nn.BatchNorm1d(7)
    before, random = x.clone(), torch.get_rng_state()
    result = shapes.diff(lambda x: norm(x.mul_(2)), lambda x: norm(x * 2), {x: AXES})
    assert result.agrees and "writes into input 1" in words(result)
    assert x.equal(before) and not norm.running_mean.any() and torch.get_rng_state().equal(random)


def test_source_stays_text_in_html(tmp_path):
    result, _ = diff_with(tmp_path, "future, -1e4", 'future, len("<b>") * 0.0', fix=False)
    page = result._repr_html_()
    assert "&lt;b&gt;" in page and '"<b>"' not in page and "sd-cell" in page


@pytest.mark.parametrize(
    ("mine", "inputs", "said"),
    [
        (torch.ones(2), {}, "not their results"),
        (torch.relu, [torch.ones(2)], "as a dict"),
        (torch.relu, {torch.ones(2): "batch seq"}, "batch seq"),
        (torch.relu, {torch.ones(2, device="meta"): "batch"}, "meta"),
    ],
)
def test_bad_arguments_are_refused(mine, inputs, said):
    with pytest.raises(ValueError, match=said):
        shapes.diff(mine, torch.relu, inputs)


@pytest.mark.parametrize(
    ("mine", "theirs", "said"),
    [
        (lambda x: (x, x, x), lambda x: (x, x), "3 tensors, and the reference 2"),
        (lambda x: None, torch.relu, "None, and the reference 1 tensor"),
        (lambda x: x.sum().item(), lambda x: x.mean().item(), ", not "),
        (lambda x: x.mean(1), lambda x: x.mean(2), "shape"),
    ],
)
def test_another_kind_of_result_is_a_difference(mine, theirs, said):
    result = shapes.diff(mine, theirs, {draw_input(): AXES}, fix=False)
    assert not result and said in words(result)


def test_a_fused_layer_of_torch_is_not_given_other_arguments():
    theirs = nn.TransformerEncoderLayer(24, 2, 16, 0.0, batch_first=True).eval()
    mine = copy.deepcopy(theirs)
    mine.norm_first = True
    assert "The two differ" in words(shapes.diff(mine, theirs, {draw_input(): AXES}))


def test_a_backward_written_by_hand_is_cited(tmp_path):
    source = """import torch
class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x
    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.saved_tensors[0] * 2
def mine(x):
    return Square.apply(x.tanh()).sum(-1)
"""
    names, line = load(tmp_path, source, " * 2", "")
    inputs = {draw_input(): AXES}
    result = shapes.diff(
        names["mine"], lambda x: x.tanh().square().sum(-1), inputs, fix=False, gradients=True
    )
    assert result.locations[0].line == line and "constant factor, 0.5" in words(result)

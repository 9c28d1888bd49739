import pickle

import pytest
import torch
from torch import nn

from shapes.experiments.diff.describing import describe
from shapes.experiments.diff.fixing import Agreement, search_for_a_fix
from shapes.experiments.diff.locating import locate
from shapes.experiments.diff.recording import Inputs, record
from shapes.experiments.diff.weights import other_weights
from shapes.experiments.state import Snapshot
from tests.experiments.diff.programs import (
    AXES,
    MINE,
    SIZES,
    draw_input,
    draw_weights,
    load,
    reference,
)


def parting_with(tmp_path, old, new, **options):
    names, line = load(tmp_path, MINE, old, new)
    arguments = [draw_input(), draw_weights()]
    parting = locate(
        names["attend"], [reference], arguments, axes={0: AXES}, sizes=SIZES, **options
    )
    return parting, line


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("k.repeat_interleave(3, dim=1)", "k.repeat(1, 3, 1, 1)", "another order along n_heads"),
        ("4**-0.5", "4**-1", "constant factor, 0.5"),
        ("ahead = 1", "ahead = 2", "only at 6 of 49"),
        ("softmax(dim=-1)", "softmax(dim=-2)", "differs"),
        ("future, -1e4", "future, 0.0", "not masked, but should be"),
        ("v.view(batch, seq, 2, 4).transpose(1, 2)", "v.reshape(batch, 2, seq, 4)", "wrong places"),
        (".transpose(1, 2).reshape(batch", ".reshape(batch", "wrong places"),
        ('norm(q, w["second"])', 'norm(q, w["first"])', "has that tensor too"),
        ("return x + merged", "return h + merged", "has that tensor too"),
        ("q @ k.mT * scale", "k @ q.mT * scale", "swapped"),
        ("scores = scores.masked_fill", "scores.masked_fill", "not masked"),
        ('return x + merged @ w["o"]', 'return (x + merged @ w["o"]).double()', "float64"),
        ("scores.softmax(dim=-1)", "scores.half().softmax(dim=-1).float()", "float16"),
    ],
)
def test_the_faulty_line_comes_first_and_the_difference_is_described(tmp_path, old, new, said):
    parting, line = parting_with(tmp_path, old, new)
    assert parting.suspects[0].location.line == line
    assert said in " ".join(parting.how)
    assert pickle.loads(pickle.dumps(parting)) == parting


def test_a_fix_is_tried_on_the_suspects(tmp_path):
    names, line = load(tmp_path, MINE, "softmax(dim=-1)", "softmax(dim=-2)")
    arguments = [draw_input(), draw_weights()]
    parting = locate(names["attend"], [reference], arguments)
    agreement = Agreement(names["attend"], reference, Snapshot(names["attend"], reference))
    fix = search_for_a_fix(agreement, Inputs(arguments), parting, 1.0, None).fix
    assert (fix.line, fix.text) == (line, "    weights = scores.softmax(dim=-1)")


def test_a_gain_that_was_never_loaded_is_another_weight_even_if_its_numbers_match():
    mine, trained, plain = nn.RMSNorm(24), nn.RMSNorm(24), nn.RMSNorm(24, elementwise_affine=False)
    nn.init.normal_(trained.weight)
    own, *others = (record(norm, Inputs([draw_input()])).tape for norm in (mine, trained, plain))
    lacking = [other_weights(own, other, own.nodes[-1], vouched=own.nodes) for other in others]
    assert list(map(len, lacking)) == [1, 0]


def test_a_factor_is_seen_though_a_mask_hides_half_and_one_entry_is_zero():
    want = torch.randn(4, 4, generator=torch.Generator().manual_seed(0))
    want[3, 0] = 0
    relevant = torch.ones(4, 4, dtype=torch.bool).tril()
    described = describe(1.5 * want, want, ("q_seq", "kv_seq"), 1e-4, relevant)
    assert "constant factor, 1.5" in described.sentence

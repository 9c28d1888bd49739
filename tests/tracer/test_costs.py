from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import shapes
from shapes.common.errors import InputError
from shapes.models.spellings import MODELS, variants
from shapes.tracer.algebra.declaring import parse_axis
from shapes.tracer.algebra.expr import Expr, product
from shapes.tracer.cost.formula import Formula, fold, repeat_count
from tests.tracer import cost_truth as truth

SPELLINGS = [(model, name) for model in MODELS for name in variants(model) if "legacy" not in name]


def assert_true_at_other_sizes(build):
    errors, cost = truth.errors(build)
    assert max(map(abs, errors.values())) <= 0.02, (errors, cost)


@pytest.mark.parametrize("family", truth.FAMILIES)
def test_a_familys_formulas_hold_at_other_sizes(family):
    assert_true_at_other_sizes(partial(truth.hugging_face, family))


@pytest.mark.parametrize(("model", "name"), SPELLINGS)
def test_a_spellings_formulas_hold_at_other_sizes(model, name):
    assert_true_at_other_sizes(partial(truth.spelling, model, name))


def test_fused_attention_and_grouped_experts_hold_too():
    assert_true_at_other_sizes(
        partial(truth.hugging_face, "mixtral", attention="sdpa", experts="grouped_mm")
    )


@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral"])
def test_a_trace_leaves_gradients_bit_identical(family):
    plain, ours = (truth.hugging_face(family, truth.COLLIDING) for _ in range(2))
    torch.manual_seed(1)
    plain[1]().backward()
    torch.manual_seed(1)
    truth.traced(*ours)
    assert all(torch.equal(a.grad, b.grad) for a, b in zip(plain[0], ours[0], strict=True))


def test_the_cache_is_what_transformers_keeps():
    cost = truth.traced(*truth.hugging_face("llama", truth.COLLIDING)).cost
    assert cost.cache_bytes == "8*n_layers*n_kv_heads*d_head"


@pytest.mark.parametrize("name", ["reshape", "einsum", "einops", "bmm", "named", "sdpa"])
def test_without_a_cache_it_is_the_keys_and_values_before_any_repeat(name):
    cost = truth.traced(*truth.spelling("gqa", name, truth.COLLIDING)).cost
    assert cost.cache_bytes == "8*n_kv_heads*d_head"


def expr(text):
    return product(parse_axis(text).factors)


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ("0", "0"),
        ("d_model*seq*2*batch", "2*batch*seq*d_model"),
        ("6*d_ff*d_model+4*d_model", "2*d_model*(3*d_ff + 2)"),
        ("vocab-1+n_layers*d_ff+n_layers", "n_layers*(d_ff + 1) + vocab - 1"),
        ("seq*d_ff+seq*d_model+d_head/2", "seq*(d_model + d_ff) + d_head/2"),
    ],
)
def test_formulas_are_tidy_and_mean_what_they_say(terms, text):
    formula = Formula(expr(terms), ("n_layers",))
    assert formula.text == text
    assert eval(text, {}, truth.OTHER) == formula.value(truth.OTHER) == eval(terms, truth.OTHER)


def test_what_only_the_first_turn_has_stays_outside_the_factor():
    usual = Expr.of("d_ff")
    folded, odd = fold([usual + Expr.of("seq"), usual, usual], repeat_count(3))
    assert (Formula(folded).text, odd) == ("3*d_ff + seq", 1)


class MLP(nn.Module):
    def __init__(self, d_ff=4):
        super().__init__()
        self.up, self.down = nn.Linear(4, d_ff, bias=False), nn.Linear(d_ff, 4, bias=False)

    def forward(self, x):
        return x + self.down(self.up(x).tanh())


def cost_of(model, run=None, **sizes):
    x = torch.randn(4, 4, 4, requires_grad=True)
    with shapes.trace({x: "batch seq d_model"}, sizes) as trace:
        (run or model)(x).sum().backward()
    return trace.cost


def test_layers_are_a_number_unless_a_size_counts_them():
    model = nn.Sequential(*(MLP(7) for _ in range(3)))
    assert cost_of(model, d_ff=7).parameters == "2*3*d_model*d_ff"
    cost = cost_of(model, d_ff=7, n_layers=3)
    assert cost.backward_flops == "8*n_layers*batch*seq*d_model*d_ff"
    assert cost.at(n_layers=6).values["parameters"] == 6 * 2 * 4 * 7
    assert "{0..2}.up" in str(cost)


def test_an_unnamed_axis_keeps_its_number_and_says_so():
    up, down = (nn.Parameter(torch.randn(shape)) for shape in [(4, 7), (7, 4)])
    cost = cost_of(lambda x: x + x @ up @ down)
    assert cost.parameters == "14*d_model"
    assert "as numbers: 7." in " ".join(str(cost).split())


def test_a_loop_is_named_by_the_layers_or_else_reported():
    block = MLP(7)

    def shared(x):
        for _ in range(3):
            x = block(x)
        return x

    cost = cost_of(shared, d_ff=7, n_layers=3)
    assert cost.parameters == "2*d_model*d_ff"
    assert cost.forward_flops == "4*n_layers*batch*seq*d_model*d_ff"
    assert "ran 3 times" not in str(cost) and "ran 3 times" in str(cost_of(shared, d_ff=7))


def test_a_name_from_its_size_alone_is_called_a_guess():
    x, w = torch.randn(2, 3, 8), torch.randn(8, 32, requires_grad=True)
    with shapes.trace({x: "batch seq d_model"}) as trace:
        x @ w
    assert trace.cost.parameters == "4*d_model*d_model"
    assert "a guess: 32 as 4*d_model" in " ".join(str(trace.cost).split())


def test_tied_and_unused_weights_count_once():
    model = nn.Sequential(MLP(7), MLP(7))
    model[1].up.weight, model[1].spare = model[0].up.weight, nn.Linear(5, 3)
    assert cost_of(model).values["parameters"] == sum(p.numel() for p in model.parameters())


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpoint_saves_only_its_input(reentrant):
    model = MLP(7)
    cost = cost_of(model, partial(checkpoint, model, use_reentrant=reentrant), d_ff=7)
    assert cost.saved_bytes == "4*batch*seq*d_model"


def test_a_forward_pass_alone_has_saved_bytes_even_if_its_result_is_dropped():
    model, x = MLP(7), torch.randn(4, 4, 4)
    with shapes.trace({x: "batch seq d_model"}, {"d_ff": 7}) as trace:
        model(x)
    assert (trace.cost.saved_bytes, trace.cost.backward_flops) == (
        "4*batch*seq*(d_model + d_ff)",
        "0",
    )


def test_the_pieces_of_a_gru_cells_gates_share_one_storage():
    model, x = nn.GRUCell(4, 5), torch.randn(3, 4)
    run = ([*model.parameters()], lambda: model(x).sum(), {x: "batch d_model"}, {})
    assert truth.traced(*run).cost.values["saved_bytes"] == truth.measured(*run)["saved_bytes"]


def test_a_long_loop_over_heads_is_one_factor_and_no_other_loop_is():
    def heads(x):
        for _ in range(24):
            x = x @ w
        results = []
        for head in x.unflatten(-1, (24, 5)).unbind(-2):
            results.append(torch.matmul(head, head.mT))
        return torch.stack(results)

    x, w = torch.randn(2, 3, 120), torch.eye(120)
    with shapes.trace(
        {x: "batch seq n_heads*d_head", w: "n_heads*d_head n_heads*d_head"}, {"n_heads": 24}
    ) as trace:
        heads(x)
    other = dict(trace.sizes) | {"n_heads": 7, "seq": 11}
    scores, unrelated = 2 * 2 * 11 * 11 * 7 * 5, 24 * 2 * 2 * 11 * 35 * 35
    assert eval(trace.cost.forward_flops, other) == scores + unrelated


def test_a_saved_slice_keeps_its_whole_storage():
    cost = cost_of(lambda x: (x * 2)[:, :1].sin())
    assert cost.saved_bytes == "4*batch*seq*d_model"


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(4, 5, bias=False)
        self.experts = nn.ModuleList(MLP(7) for _ in range(5))

    def forward(self, x):
        x = x.flatten(0, 1)
        weights, chosen = self.router(x).softmax(-1).topk(3)
        y = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            token, rank = torch.where(chosen == number)
            y = y.index_add(0, token, expert(x[token]) * weights[token, rank, None])
        return y


def test_a_loop_over_experts_costs_what_top_k_of_them_do():
    torch.manual_seed(0)
    cost = cost_of(Mixture(), d_ff=7, n_experts=5, top_k=3)
    assert cost.parameters == "n_experts*d_model*(2*d_ff + 1)"
    assert cost.forward_flops == "2*batch*seq*d_model*(n_experts + 2*top_k*d_ff)"
    assert "Active parameters: 188\n  d_model*(n_experts + 2*top_k*d_ff)" in str(cost)


def test_attention_takes_over_where_its_flops_equal_the_rest():
    cost = truth.traced(*truth.spelling("mha", "reshape", truth.COLLIDING)).cost
    assert f"from seq={2 * truth.COLLIDING['d_model']}." in " ".join(str(cost).split())


def test_the_cache_is_unknown_inside_a_fused_layer():
    layer, x = nn.MultiheadAttention(4, 2, batch_first=True).eval(), torch.randn(4, 4, 4)
    with torch.no_grad(), shapes.trace({x: "batch seq d_model"}) as trace:
        layer(x, x, x)
    assert trace.cost.cache_bytes == "?" and "cache_bytes" not in trace.cost.values


@pytest.mark.parametrize("sizes", [{"sequence": 3}, {"seq": 0}, {"seq": 2.5}, {"seq": True}])
def test_at_refuses_what_is_no_size(sizes):
    with pytest.raises(InputError, match="seq"):
        cost_of(MLP()).at(**sizes)


def test_a_function_has_the_share_of_all_its_calls():
    model = nn.Sequential(MLP(3), MLP(3), nn.Linear(4, 4))
    x = torch.randn(4, 4, 4)
    with shapes.trace({x: "batch seq d_model"}) as trace:
        model(x)
    assert "75% of FLOPs in all calls" in next(
        line for line in str(trace).splitlines() if "MLP.f" in line
    )

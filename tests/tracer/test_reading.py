"""Names that come from the code. Sizes collide on purpose, so that only reading can be right."""

import gc
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from einops import rearrange
from einops.layers.torch import Rearrange
from torch import nn
from torch.nn import functional as F

import shapes

X = "batch seq d_model"


def traced(model, axes=X, shape=(4, 16, 16), sizes=None):
    x = torch.randn(shape)
    with shapes.trace({x: axes} if axes else None, sizes) as trace:
        y = model(x)
    return trace, " ".join(trace.axes(y))


def guesses(trace):
    return {a.name for step in trace.steps for out in step.outputs for a in out.axes if a.is_guess}


class Wide(nn.Module):
    def __init__(self, dim, inner):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(dim, inner), nn.GELU(), nn.Linear(inner, 2 * inner + dim)
        )

    def forward(self, x):
        return self.net(x)


def default(value, otherwise):
    if value is not None:
        return value
    return otherwise


def wide(dim, width):
    return Wide(dim, inner=width)


class Outer(nn.Module):
    def __init__(self, dim, mlp_dim, depth=2, other=None):
        super().__init__()
        self.layers = nn.ModuleList([])
        for _ in range(depth):
            self.layers.append(wide(dim, default(other, mlp_dim)))

    def forward(self, x):
        return [layer(x) for layer in self.layers][-1]


class Built(Outer):
    def __init__(self, dim, d_up):
        super().__init__(dim, d_up)


def test_a_layer_built_before_the_trace_is_named_by_the_outermost_argument():
    assert traced(Wide(16, 16))[1] == "batch seq 2*inner+d_model"
    trace, axes = traced(Built(16, 16))
    assert axes == "batch seq 2*d_up+d_model"
    assert trace.sizes == {"batch": 4, "seq": 16, "d_model": 16, "d_up": 16}
    assert guesses(trace) == set()


def test_torchs_own_layers_are_named_by_the_variables_that_built_them():
    d_in, rank, x = 16, 16, torch.randn(4, 16)
    model = nn.Sequential(nn.Linear(d_in, rank), nn.ReLU(), nn.Linear(rank, 3 * rank))
    with shapes.trace({x: "batch d_model"}) as trace:
        y, z = model(x), nn.Linear(16, 64)(x)
    assert trace.axes(y) == ("batch", "3*rank")
    assert trace.axes(z) == ("batch", "64")


@dataclass
class Args:
    dim: int = 16
    n_heads: int = 4
    kv_lora_rank: int = 16
    qk_nope_head_dim: int = 4
    qk_rope_head_dim: int = 2
    v_head_dim: int = 4


class Latent(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.n_heads, self.rank = args.n_heads, args.kv_lora_rank
        self.nope, self.rope, self.v = args.qk_nope_head_dim, args.qk_rope_head_dim, args.v_head_dim
        self.qk_head_dim = self.nope + self.rope
        self.q = nn.Linear(args.dim, self.n_heads * self.qk_head_dim)
        self.down = nn.Linear(args.dim, self.rank + self.rope)
        self.up = nn.Linear(self.rank, self.n_heads * (self.nope + self.v))

    def forward(self, x):
        b, t, _ = x.shape
        q = self.q(x).view(b, t, self.n_heads, self.qk_head_dim)
        latent, turned = self.down(x).split([self.rank, self.rope], -1)
        k, v = torch.split(self.up(latent).view(b, t, self.n_heads, -1), [self.nope, self.v], -1)
        k = torch.cat([k, turned[:, :, None].expand(-1, -1, self.n_heads, -1)], -1)
        weights = torch.einsum("bshd,bthd->bhst", q, k).softmax(-1)
        return latent, turned, torch.einsum("bhst,bthd->bshd", weights, v)


@pytest.mark.parametrize("config", [Args(), SimpleNamespace(**vars(Args()))])
def test_widths_that_are_multiples_by_chance_keep_their_own_names(config):
    x = torch.randn(4, 16, 16)
    with shapes.trace({x: X}, {"n_heads": 4, "d_head": 4}) as trace:
        results = Latent(config)(x)
    widths = [trace.axes(result)[-1] for result in results]
    assert widths == ["kv_lora_rank", "qk_rope_head_dim", "v_head_dim"]
    assert guesses(trace) == set()
    assert "qk_head_dim = qk_nope_head_dim+qk_rope_head_dim" in str(trace)


class FromDict(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.up = nn.Linear(cfg["emb_dim"], 4 * cfg["emb_dim"] + cfg["extra"])

    def forward(self, x):
        return self.up(x)


def test_a_dict_of_settings_that_is_not_kept():
    assert traced(FromDict({"emb_dim": 16, "extra": 4}))[1] == "batch seq 4*d_model+extra"


def literal_slice(x):
    return x[..., :4]


def rest(x, d_rope=8):
    return x[..., :d_rope], x[..., d_rope:]


def rotated(x):
    return rest(x)[0]


def kept(x):
    return rest(x)[1]


def half(x):
    return x[..., x.shape[-1] // 2 :]


def last(x, window=4):
    return x[:, -window:]


def rebound(x):
    length = x.size(1)
    x = x.mean(1)
    return x.new_zeros(length, len(x))


def starred(x, parts=4):
    shape = (*x.shape[:-1], parts, -1)
    return x.view(shape)


def padded(x, kernel=4):
    return F.pad(x, (0, 0, kernel - 1, 0))


def looped(x, steps=4):
    states = []
    for _ in range(steps):
        states.append(x := x + 1)
    return torch.stack(states)


def branched(x, wide=False, few=4, many=4):
    count = few
    if wide:
        count = many
    return x.unflatten(-1, (count, -1))


def helper(x, pieces):
    return x.chunk(pieces, -1)[0]


def passed_on(x, n_groups=4):
    return helper(x, n_groups)


def in_a_lambda(x, heads=4):
    split = lambda t: rearrange(t, "b n (h d) -> b h n d", h=heads)  # noqa: E731
    return split(x)


def labelled(x):
    return rearrange(torch.nn.LazyLinear(len("x" * 24))(x), "b n wide -> n b wide")


def enlarged(x, scale=4):
    return F.interpolate(x, scale_factor=scale)


def interleaved(x):
    wide = nn.LazyLinear(len("x" * 32))(x)
    wide[..., ::2] + x
    return wide


def top(x, n_best=4):
    return x.topk(k=n_best).values


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (literal_slice, "batch seq 4"),
        (rotated, "batch seq d_rope"),
        (kept, "batch seq d_model-d_rope"),
        (half, "batch seq d_model/2"),
        (last, "batch window d_model"),
        (rebound, "seq batch"),
        (starred, "batch seq parts d_model/parts"),
        (padded, "batch seq+kernel-1 d_model"),
        (looped, "steps batch seq d_model"),
        (branched, "batch seq few d_model/few"),
        (passed_on, "batch seq d_model/n_groups"),
        (in_a_lambda, "batch heads seq d_model/heads"),
        (labelled, "seq batch wide"),
        (enlarged, "batch seq d_model*scale"),
        (interleaved, "batch seq 2*d_model"),
        (top, "batch seq n_best"),
    ],
)
def test_the_size_that_the_code_asked_for(function, expected):
    trace, axes = traced(function)
    assert axes == expected
    assert guesses(trace) == set()


def test_the_callers_name_wins_over_the_codes_word_for_the_same_thing():
    assert traced(in_a_lambda, sizes={"n_heads": 4})[1] == "batch n_heads seq d_model/n_heads"
    assert traced(rotated, sizes={"d_rope": 8})[1] == "batch seq d_rope"


class Causal(nn.Module):
    def __init__(self, dim, taps):
        super().__init__()
        self.conv = nn.Conv1d(dim, dim, taps, padding=taps - 1, groups=dim)

    def forward(self, x):
        return self.conv(x.mT)


def test_a_convolution_says_how_much_longer_it_makes_an_axis():
    assert traced(Causal(16, 4))[1] == "batch d_model seq+taps-1"


class Patches(nn.Module):
    def __init__(self, patch, dim):
        super().__init__()
        self.embed = nn.Sequential(
            Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=patch, q=patch),
            nn.Linear(3 * patch * patch, dim),
        )
        self.first = nn.Parameter(torch.zeros(1, 1, dim))

    def forward(self, image):
        return torch.cat([self.first.expand(len(image), -1, -1), self.embed(image)], 1)


def test_a_long_expression_is_listed_by_a_short_name_with_a_legend():
    trace, axes = traced(Patches(4, 16), "batch channels height width", (4, 3, 16, 16))
    assert axes == "batch 1+height*width/patch/patch dim"
    assert "batch 1+n_patches dim" in str(trace)
    assert "n_patches = (height/patch)*(width/patch)" in str(trace)
    assert trace.sizes["n_patches"] == 16


class Stages(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.first, self.second = Stage(16, widths[0]), Stage(16, widths[1])

    def forward(self, x):
        return torch.cat([self.first(x), self.second(x)], -1)


class Stage(nn.Module):
    def __init__(self, dim, hidden_features):
        super().__init__()
        self.up = nn.Linear(dim, hidden_features)

    def forward(self, x):
        return self.up(x)


@pytest.mark.parametrize("widths", [(8, 8), (8, 12)])
def test_one_word_for_two_things_gives_two_names(widths):
    assert traced(Stages(widths))[1] == "batch seq hidden_features+hidden_features_2"


def test_reading_keeps_neither_the_model_nor_a_measured_tensor_alive():
    seen = []

    def run(x):
        y = x + 1
        seen.append(weakref.ref(y))
        batch = y.shape[0]
        y = y.view(batch, -1).sum()
        assert seen[0]() is None
        return y

    traced(run)
    model = Wide(16, 16)
    weight, x = weakref.ref(model.net[0].weight), torch.randn(4, 16, 16)
    with shapes.trace({x: X}) as trace, torch.no_grad():
        y = model(x)
        del model
        gc.collect()
    assert weight() is None
    assert trace.axes(y)[-1] == "2*inner+d_model"


class Attention(nn.Module):
    def __init__(self, dim=16, n_head=4, is_right=True):
        super().__init__()
        self.qkv, self.n_head, self.is_right = nn.Linear(dim, 3 * dim), n_head, is_right

    def forward(self, x):
        B, T, C = x.shape
        q = self.qkv(x).split(C, -1)[0].contiguous()
        if self.is_right:
            q = q.view(B, T, self.n_head, -1).transpose(1, 2)
        else:
            q = q.view(B, self.n_head, T, -1)
        return F.scaled_dot_product_attention(q, q, q)


def test_with_nothing_declared_the_codes_words_name_the_inputs_and_the_checks_work():
    trace, axes = traced(Attention(), None, (4, 4, 16))
    assert (axes, trace.findings) == ("B n_head T dim/n_head", ())
    trace, _ = traced(Attention(is_right=False), None, (2, 6, 16))
    assert [finding.check for finding in trace.findings] == ["view-cuts-axes"]


@pytest.mark.parametrize(("batch_first", "expected"), [(True, X), (False, "seq batch d_model")])
def test_with_no_words_the_sequence_is_what_attention_runs_along(batch_first, expected):
    layer = nn.TransformerEncoderLayer(16, 4, 16, batch_first=batch_first)
    trace, axes = traced(layer, None, (4, 4, 16))
    assert (axes, trace.findings) == (expected, ())
    assert not guesses(trace) & {"batch", "seq"}


def test_without_attention_the_order_of_an_inputs_axes_is_a_guess():
    vocab, dim, ids = 9, 9, torch.zeros(4, 4, dtype=torch.long)
    embed = nn.Embedding(vocab, dim)
    with shapes.trace() as trace:
        y = embed(ids)
    assert trace.axes(y) == ("batch", "seq", "dim")
    assert guesses(trace) == {"batch", "seq"}


class Settings(dict):
    __getattr__ = dict.__getitem__


class OneModuleForEachHead(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.heads = nn.ModuleList([Stage(16, config.size) for _ in range(config.count)])

    def forward(self, x):
        return torch.cat([head(x) for head in self.heads], -1)


@pytest.mark.parametrize("count", [2, 4])
def test_a_list_of_modules_is_as_long_as_the_loop_that_built_it(count):
    model = OneModuleForEachHead(Settings(count=count, size=4))
    assert traced(model)[1] == "batch seq count*size"


class Switched(nn.Module):
    def __init__(self, dim, narrow, broad, is_broad, layer_idx):
        super().__init__()
        self.is_broad, self.layer_idx = is_broad, layer_idx
        self.up = nn.Linear(dim, broad if self.is_broad else narrow)

    def forward(self, x):
        return self.up(x)


class Mixed(nn.Module):
    def __init__(self, dim, narrow, broad, extra):
        super().__init__()
        self.layers = nn.ModuleList([Switched(dim, narrow, broad, i == 2, i) for i in range(4)])
        self.others = nn.ModuleList(
            [Switched(dim, narrow, broad, False, 0), Switched(dim, extra, broad, False, 1)]
        )

    def forward(self, x):
        return [layer(x) for layer in (*self.layers, *self.others)]


def test_layers_of_one_class_and_size_share_a_name_only_if_they_were_built_alike():
    model, x = Mixed(16, 24, 24, 24), torch.randn(4, 16, 16)
    with shapes.trace({x: X}) as trace:
        widths = model(x)
    names = [trace.axes(y)[-1] for y in widths]
    assert names == ["narrow", "narrow", "broad", "narrow", "narrow", "extra"]

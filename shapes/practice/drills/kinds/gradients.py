"""The backward pass: a gradient's shape, what it sums over, and its einsum. All are traced."""

from random import Random

from torch import Tensor

from shapes.practice.drills.kinds.axes import (
    HEADS,
    KEYS,
    KV_HEADS,
    QUERIES,
    SCORES,
    SPLIT,
    TOKENS,
    Line,
    shape_question,
)
from shapes.practice.drills.kinds.writing import einsum_pattern
from shapes.practice.drills.question import Question
from shapes.practice.drills.snippet import Snippet, bracketed, snippet
from shapes.practice.drills.typed.einsums import einsum_marker
from shapes.practice.drills.typed.formulas import summed_marker

_BROADCAST = "A tensor that was broadcast was used many times, so its gradients add up."
_MATMUL = "An operand's gradient sums over the axes of y that the operand lacks."

_MATMULS: list[tuple[dict[str, str], str]] = [
    ({"x": TOKENS, "w": "d_model d_ff"}, "x @ w"),
    ({"x": TOKENS, "w": "vocab d_model"}, "F.linear(x, w)"),
    ({"q": QUERIES, "k": KEYS}, "q @ k.mT"),
    ({"weights": SCORES, "v": KEYS}, "weights @ v"),
    ({"q": QUERIES, "k": "batch kv_seq d_head"}, "q @ k[:, None].mT"),
    ({"x": SPLIT, "w": "n_heads d_head d_model"}, 'torch.einsum("bthd,hdm->btm", x, w)'),
]

# The gradient asked for is that of the last input.
_BROADCASTS: list[Line] = [
    ({"x": TOKENS, "bias": "d_model"}, "x + bias", _BROADCAST),
    ({"x": TOKENS, "scale": "d_model"}, "x * scale", _BROADCAST),
    ({"x": TOKENS, "positions": "seq d_model"}, "x + positions", _BROADCAST),
    ({"x": TOKENS, "gate": "batch seq"}, "x * gate[..., None]", _BROADCAST),
    ({"scores": SCORES, "bias": "n_heads q_seq kv_seq"}, "scores + bias", _BROADCAST),
    ({"scores": SCORES, "slopes": "n_heads"}, "scores * slopes[:, None, None]", _BROADCAST),
    ({"q": HEADS, "cos": "seq d_head"}, "q * cos", _BROADCAST),
    (
        {"k": KV_HEADS},
        "k.repeat_interleave(group, dim=1)",
        "Each key head was copied group times, so the copies' gradients add up.",
    ),
    ({"x": TOKENS}, "x.sum(dim=1)", "A sum becomes a broadcast: every token gets the same."),
    ({"x": SPLIT}, "x.transpose(1, 2)", "A view is undone by a view. Nothing is added."),
]

# Inputs, the expression for h, and that for y.
_IN_BETWEEN: list[tuple[dict[str, str], str, str]] = [
    ({"q": QUERIES, "k": KEYS, "v": KEYS}, "q @ k.mT", "h.softmax(dim=-1) @ v"),
    ({"q": QUERIES, "k": KEYS}, "k.mT", "q @ h"),
    ({"x": TOKENS, "w": "d_model d_ff"}, "x @ w", "h.relu().sum(dim=1)"),
    ({"x": TOKENS}, "x.mean(dim=-1, keepdim=True)", "x - h"),
    ({"x": "batch seq n_heads*d_head"}, "x.unflatten(-1, (n_heads, d_head))", "h.transpose(1, 2)"),
    ({"x": HEADS}, "x.transpose(1, 2)", "h.flatten(2)"),
    ({"k": KV_HEADS}, "k[:, :, None].expand(-1, -1, group, -1, -1)", "h.flatten(1, 2)"),
    ({"x": TOKENS, "w": "d_model vocab"}, "x[:, -1]", "h @ w"),
]


def gradient(rng: Random) -> Question:
    return rng.choice([_shape, _summed, _summed, _einsum])(rng)


def _shape(rng: Random) -> Question:
    inputs, h, y = rng.choice(_IN_BETWEEN)
    lines = (f"h = {h}", "h.requires_grad_()", f"y = {y}", "y.sum().backward()")
    rule = "A gradient has the shape of its tensor, whatever comes after."
    return shape_question(snippet(rng, inputs, *lines), "h.grad", rule)


def _summed(rng: Random) -> Question:
    if rng.random() < 0.5:
        inputs, expression, rule = rng.choice(_BROADCASTS)
        name = [*inputs][-1]
    else:
        (inputs, expression), rule = rng.choice(_MATMULS), _MATMUL
        name = rng.choice([*inputs])
    code = _backward(rng, inputs, expression, name)
    found = code.trace(f"{name}.grad")
    texts = [axis for step in found.steps if step.phase == "backward" for axis in step.sums_over]
    axes = [factor for text in texts for factor in text.split("*")]
    return Question(
        code.code,
        f"Which axes does the backward pass sum over to get {name}.grad?",
        ", ".join(axes) or "none",
        (rule, f"{name}.grad is {bracketed(found.axes)}."),
        summed_marker(axes, code.sizes),
    )


def _einsum(rng: Random) -> Question:
    inputs, expression = rng.choice(_MATMULS)
    name, other = rng.sample([*inputs], 2)
    code = _backward(rng, inputs, expression, name)
    layouts = [code.trace(each).axes for each in ("grad_y", other, f"{name}.grad")]

    def run() -> dict[str, Tensor]:
        after = code.tiny().run()
        return after | {"y": after[name].grad}

    return Question(
        code.code,
        f'Write the pattern for {name}.grad = torch.einsum("...", grad_y, {other}).',
        einsum_pattern(*layouts),
        (
            f"Take the forward einsum, and swap the places of y and {name}.",
            f"{name}.grad is {bracketed(layouts[2])}; the other letters are summed.",
        ),
        einsum_marker(("grad_y", other), run),
    )


def _backward(rng: Random, inputs: dict[str, str], expression: str, name: str) -> Snippet:
    start = (f"{name}.requires_grad_()", f"y = {expression}", "grad_y = torch.randn_like(y)")
    return snippet(rng, inputs, *start, "y.backward(grad_y)")

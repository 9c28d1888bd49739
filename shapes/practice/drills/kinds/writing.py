"""Write the line: a permute, an einsum, or the indexing that lines two tensors up."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from shapes.practice.drills.kinds.axes import (
    GROUPED,
    GROUPED_QUERIES,
    HEADS,
    KEYS,
    QUERIES,
    SCORES,
    SHARED_KEYS,
    SPLIT,
    TOKENS,
)
from shapes.practice.drills.question import Mark, Question
from shapes.practice.drills.snippet import Snippet, bracketed, listed, reordering, snippet
from shapes.practice.drills.typed.calls import movement_marker
from shapes.practice.drills.typed.einsums import einsum_marker

_LETTERS = {
    **{"batch": "b", "seq": "t", "q_seq": "q", "kv_seq": "k", "n_heads": "h", "n_kv_heads": "h"},
    **{"group": "g", "d_head": "d", "d_model": "m", "d_ff": "f", "vocab": "v"},
}

_Q_SPLIT, _KV_SPLIT = "batch q_seq n_heads d_head", "batch kv_seq n_heads d_head"
_PRODUCTS = [
    ({"q": QUERIES, "k": KEYS}, "q @ k.mT"),
    ({"q": QUERIES, "k": KEYS}, "k @ q.transpose(-2, -1)"),
    ({"q": _Q_SPLIT, "k": _KV_SPLIT}, "q.transpose(1, 2) @ k.permute(0, 2, 3, 1)"),
    ({"q": QUERIES, "k": "batch kv_seq d_head"}, "q @ k[:, None].mT"),
    ({"q": GROUPED_QUERIES, "k": SHARED_KEYS}, "q @ k[:, :, None].mT"),
    ({"weights": SCORES, "v": KEYS}, "weights @ v"),
    ({"weights": SCORES, "v": KEYS}, "(weights @ v).transpose(1, 2)"),
    ({"weights": SCORES, "v": _KV_SPLIT}, "weights @ v.transpose(1, 2)"),
    ({"weights": SCORES, "v": _KV_SPLIT}, "(weights @ v.transpose(1, 2)).transpose(1, 2)"),
    (
        {"weights": "batch n_kv_heads group q_seq kv_seq", "v": SHARED_KEYS},
        "weights @ v.unsqueeze(2)",
    ),
    ({"x": TOKENS, "w": "d_model d_ff"}, "x @ w"),
    ({"x": TOKENS, "w": "d_ff d_model"}, "F.linear(x, w)"),
    ({"x": TOKENS, "embedding": "vocab d_model"}, "x @ embedding.T"),
    ({"x": TOKENS, "w": "n_heads d_model d_head"}, "x[:, None] @ w"),
    ({"x": HEADS, "w": "n_heads d_head d_model"}, "(x @ w).sum(dim=1)"),
    ({"x": TOKENS, "grad": "batch seq d_ff"}, "(x.mT @ grad).sum(dim=0)"),
    ({"weights": "batch seq", "x": TOKENS}, "(weights[:, None] @ x).squeeze(1)"),
]

# Inputs, the line that makes y, and the small tensor that must broadcast against y.
_ALIGNMENTS = [
    ({"q": QUERIES, "k": KEYS}, "q @ k.mT", "mask", "batch kv_seq"),
    ({"q": QUERIES, "k": KEYS}, "k @ q.mT", "mask", "batch kv_seq"),
    ({"q": QUERIES, "k": KEYS}, "q @ k.mT", "mask", "batch q_seq kv_seq"),
    ({"q": QUERIES, "k": KEYS}, "q @ k.mT", "slopes", "n_heads"),
    ({"q": GROUPED_QUERIES, "k": SHARED_KEYS}, "q @ k[:, :, None].mT", "mask", "batch kv_seq"),
    (
        {"q": GROUPED_QUERIES, "k": SHARED_KEYS},
        "q @ k[:, :, None].mT",
        "mask",
        "batch q_seq kv_seq",
    ),
    ({"x": HEADS}, "x.transpose(1, 2)", "cos", "seq d_head"),
    ({"x": SPLIT}, "x.transpose(1, 2)", "cos", "batch seq d_head"),
    ({"x": HEADS}, "x.transpose(1, 2)", "cos", "batch seq d_head"),
    ({"x": TOKENS, "w": "d_model d_ff"}, "x @ w", "mask", "batch seq"),
    ({"x": TOKENS}, "x.transpose(1, 2)", "mask", "batch seq"),
    ({"x": TOKENS}, "x.transpose(1, 2)", "bias", "d_model"),
]


def permute(rng: Random) -> Question:
    layout = rng.choice([SPLIT, HEADS, SCORES, GROUPED, "seq batch n_heads d_head"])
    dims = reordering(rng, len(layout.split()))
    answer = f"x.permute({listed(dims)})"
    code = snippet(rng, {"x": layout}, f"y = {answer}")
    y = code.trace()

    def judge(result: Tensor) -> Mark:
        if result.shape != y.shape:
            return Mark(False, f"That gives {_in_names(result, code)}.")
        if torch.equal(result, _numbered(layout, code).permute(dims)):
            return Mark(True)
        return Mark(False, "The shape is right, but a view or reshape cannot reorder axes.")

    advice = "Type a call such as x.permute(0, 2, 1) or x.transpose(1, 2), or just the dims."
    return Question(
        code.setup,
        f"Write the permute that gives {bracketed(y.axes)}.",
        answer,
        (
            "Go through the axes that you want, and write where each is in x now:",
            ", ".join(f"{axis} {dim}" for axis, dim in zip(y.axes, dims, strict=True)) + ".",
        ),
        movement_marker(
            "x", lambda: _numbered(layout, code), judge, code.sizes, bare="permute", advice=advice
        ),
    )


def einsum(rng: Random) -> Question:
    inputs, expression = rng.choice(_PRODUCTS)
    code = snippet(rng, inputs, f"y = {expression}")
    axes = code.trace().axes
    first, second = inputs
    summed = [axis for axis in inputs[first].split() if axis not in axes]
    letters = " and ".join(_LETTERS[axis] for axis in summed)
    return Question(
        code.code,
        f'Write the pattern for y = torch.einsum("...", {first}, {second}).',
        einsum_pattern(inputs[first].split(), inputs[second].split(), axes),
        (
            f"One letter for each axis; y is {bracketed(axes)}.",
            f"Leaving {letters} out after the arrow sums over {' and '.join(summed)}.",
        ),
        einsum_marker((first, second), code.tiny().run),
    )


def einsum_pattern(*layouts: Sequence[str]) -> str:
    """From the axes of two operands and of the result."""
    return "{},{}->{}".format(*("".join(_LETTERS[axis] for axis in axes) for axes in layouts))


def align(rng: Random) -> Question:
    inputs, expression, name, layout = rng.choice(_ALIGNMENTS)
    code = snippet(rng, {**inputs, name: layout}, f"y = {expression}")
    y = code.trace()
    own = layout.split()
    index = tuple(slice(None) if axis in own else None for axis in y.axes)

    def judge(result: Tensor) -> Mark:
        expected = _numbered(layout, code)[index]
        padded = result[(None,) * max(0, expected.ndim - result.ndim)]
        if torch.equal(padded, expected):
            return Mark(True)
        return Mark(False, f"That gives {_in_names(result, code)}.")

    advice = f"Type indexing such as {name}[:, None], or calls such as {name}.unsqueeze(1)."
    return Question(
        code.code,
        f"Index {name} so that each of its axes broadcasts onto the same axis of y.",
        f"{name}[{listed([':' if axis in own else None for axis in y.axes])}]",
        (
            f"y is {bracketed(y.axes)}; broadcasting ignores names.",
            f"So {name} needs a 1 for each axis that it lacks: "
            f"{bracketed([axis if axis in own else 1 for axis in y.axes])}.",
        ),
        movement_marker(
            name, lambda: _numbered(layout, code), judge, code.sizes, bare="view", advice=advice
        ),
    )


def _numbered(layout: str, code: Snippet) -> Tensor:
    """A tensor whose elements all differ, so that any wrong move shows."""
    shape = torch.Size(code.sizes[axis] for axis in layout.split())
    return torch.arange(shape.numel()).view(shape)


def _in_names(tensor: Tensor, code: Snippet) -> str:
    names = {size: name for name, size in code.sizes.items()}
    return bracketed([names.get(size, size) for size in tensor.shape])

"""Where the numbers sit: views and copies, strides, and which element ends up where."""

from random import Random

from torch import Tensor

from shapes.experiments.values import storage_of
from shapes.practice.drills.kinds.axes import HEADS, KV_HEADS, SPLIT, TOKENS
from shapes.practice.drills.question import Question
from shapes.practice.drills.snippet import Snippet, bracketed, listed, reordering, snippet
from shapes.practice.drills.typed.choices import outcome_marker
from shapes.practice.drills.typed.numbers import number_marker
from shapes.practice.drills.typed.shapes import shape_marker

# An operation on x, and why it gives what it gives.
_WHATEVER_THE_STRIDES = [
    ("x.unsqueeze(2)", "A new axis of size 1 changes only the shape and strides."),
    ("x[..., ::2]", "A slice, even with a step, only changes shape, offset and strides."),
    ("x[:, -1]", "A whole-number index only moves the offset and drops an axis."),
    ("x[:, [0, 1]]", "Indexing with a list gathers into new memory, even for neighbours."),
    ("x[:, :, None].expand(-1, -1, 4, -1, -1)", "expand repeats an axis of size 1 with stride 0."),
    ("x.expand(-1, 24, -1, -1)", "expand cannot stretch an axis whose size is above 1."),
    ("x.repeat(1, 2, 1, 1)", "repeat writes every repeat out; expand is the one that does not."),
    ("x.repeat_interleave(2, dim=1)", "repeat_interleave writes every repeat out."),
    ("x.flip(-1)", "torch has no negative strides, so flip must copy."),
    ("x.chunk(2, dim=-1)[1]", "chunk and split give slices of the same memory."),
    ("x.to(torch.float32)", "to returns x itself when x already has that dtype."),
    ("x.to(torch.bfloat16)", "Another dtype needs memory of its own."),
    ("torch.cat([x, x], dim=2)", "cat always writes its inputs into new memory."),
    ("x.detach()", "detach leaves the autograd graph but keeps the memory."),
]

# Each of y's strides is plain to see in these, since none has an axis of size 1.
_RESTRIDINGS = [
    ("x[:, 1:]", "A slice moves the offset; with a step of 1 the strides stay."),
    ("x[..., ::2]", "A step of 2 doubles the stride of its axis; the others stay."),
    ("x[:, 0]", "An index drops its axis and that stride; the others stay."),
    ("x.flatten(1, 2)", "Two joined axes take the stride of the inner one."),
    ("x.unflatten(-1, (2, -1))", "The outer half of a split axis steps over the inner half."),
    ("x.transpose(1, 2).contiguous()", "contiguous copies, so y has fresh strides for its shape."),
    ("x.unsqueeze(2).expand(-1, -1, 3, *x.shape[2:])", "An expanded axis has stride 0."),
]

# Ways to reach (n_heads, seq, d_head) or (seq, n_heads*d_head), right and wrong.
_REGROUPINGS = [
    ("seq, n_heads * d_head", "x.view(seq, n_heads, d_head).transpose(0, 1)"),
    ("seq, n_heads * d_head", "x.view(n_heads, seq, d_head)"),
    ("seq, n_heads * d_head", "x.view(seq, d_head, n_heads).permute(2, 0, 1)"),
    ("n_heads, seq, d_head", "x.view(seq, n_heads * d_head)"),
    ("n_heads, seq, d_head", "x.view(n_heads * seq, d_head)"),
    ("n_heads, seq, d_head", "x.transpose(0, 1)"),
]

_REPEATS = [
    "x.repeat_interleave({times})",
    "x.repeat({times})",
    "x[:, None].expand(-1, {times}).reshape(-1)",
    "x[None].expand({times}, -1).reshape(-1)",
    "torch.cat([x] * {times})",
    "torch.stack([x] * {times}, dim=1).flatten()",
]


def view(rng: Random) -> Question:
    layout = rng.choice([SPLIT, HEADS, KV_HEADS])
    before = rng.choice(
        ["", ".transpose(1, 2)", ".transpose(1, 2)", ".mT", "[:, :, 1:]", ".permute(0, 2, 3, 1)"]
    )
    lines = [f"x = x{before}"] if before else []
    code = snippet(rng, {"x": layout}, *lines)
    x = code.run()["x"]
    expression, why = _view_operation(rng, x)
    code = Snippet(code.sizes, code.inputs, (*lines, f"y = {expression}"))
    try:
        after = code.run()
        outcome = "view" if storage_of(after["x"]) == storage_of(after["y"]) else "copy"
    except RuntimeError:
        outcome = "error"
    return Question(
        code.code,
        "View (y shares x's memory), copy, or error?",
        outcome,
        (f"By then x has shape {tuple(x.shape)} and strides {x.stride()}.", why),
        outcome_marker(outcome),
    )


def _view_operation(rng: Random, x: Tensor) -> tuple[str, str]:
    choice = rng.random()
    if choice < 0.3:
        return rng.choice(_WHATEVER_THE_STRIDES)
    if choice < 0.36:
        widest = x.shape.index(max(x.shape))  # d_head, which is even
        split = listed([*x.shape[:widest], 2, -1, *x.shape[widest + 1 :]])
        return f"x.view({split})", "Splitting one axis needs only new strides, whatever the old."
    if choice < 0.46:
        if x.is_contiguous():
            return "x.contiguous()", "That is row-major already, so contiguous returns x itself."
        return "x.contiguous()", "That is not row-major without gaps, so contiguous copies."
    outer = rng.randrange(x.ndim - 1)
    inner = outer + 1
    joined = listed([*x.shape[:outer], -1, *x.shape[inner + 1 :]])
    call = rng.choice(["view", "view", "reshape", "flatten"])
    expression = f"x.flatten({outer}, {inner})" if call == "flatten" else f"x.{call}({joined})"
    product = f"{x.shape[inner]}*{x.stride(inner)}"
    if x.stride(outer) == x.shape[inner] * x.stride(inner):
        why = f"Dims {outer} and {inner} join in place, since stride {x.stride(outer)} = {product}."
    else:
        result = "view raises" if call == "view" else f"{call} copies"
        why = f"Joining dims {outer} and {inner} needs stride {product}, not {x.stride(outer)}"
        why += f", so {result}."
    return expression, why


def strides(rng: Random) -> Question:
    layout = rng.choice([TOKENS, SPLIT, HEADS])
    rank = len(layout.split())
    moved = "Reordering axes reorders their strides and moves no data."
    reorderings = [
        (f"x.permute({listed(reordering(rng, rank))})", moved),
        (f"x.transpose({listed(sorted(rng.sample(range(rank), 2)))})", moved),
    ]
    expression, why = rng.choice(reorderings if rng.random() < 0.4 else _RESTRIDINGS)
    # Small sizes keep the products within mental arithmetic.
    small = [*rng.sample([3, 5, 6], rank - 1), rng.choice([4, 8, 10])]
    sizes = dict(zip(layout.split(), small, strict=True))
    code = Snippet(sizes, {"x": layout}, (f"y = {expression}",))
    after = code.run()
    return Question(
        code.code,
        "What is y.stride()?",
        bracketed(after["y"].stride()),
        (f"x has strides {after['x'].stride()}: each is the product of the later sizes.", why),
        shape_marker(
            after["y"].stride(), sizes, advice="Type one stride for each axis: (12, 4, 1)."
        ),
    )


def element(rng: Random) -> Question:
    sizes = dict(zip(("seq", "n_heads", "d_head"), rng.sample(range(2, 7), 3), strict=True))
    start, expression = rng.choice(_REGROUPINGS)
    lines = (f"x = torch.arange(seq * n_heads * d_head).view({start})", f"y = {expression}")
    code = Snippet(sizes, {}, lines)
    y = code.run()["y"]
    index = [rng.randrange(1, size) if rng.random() < 0.8 else 0 for size in y.shape]
    value = int(y[tuple(index)])
    terms = " + ".join(f"{i}*{stride}" for i, stride in zip(index, y.stride(), strict=True))
    return Question(
        code.code,
        f"What number is y[{listed(index)}]?",
        str(value),
        (
            f"y is a view of 0, 1, 2, ... with shape {tuple(y.shape)} and strides {y.stride()}.",
            f"Multiply each index by its stride: {terms} = {value}.",
        ),
        number_marker(value, sizes),
    )


def repeat(rng: Random) -> Question:
    count, times = rng.choice([(2, 3), (2, 4), (2, 6), (3, 2), (3, 4), (4, 2), (4, 3), (6, 2)])
    if rng.random() < 0.65:
        axis, by, what = "n_kv_heads", "group", "KV head"
        right = "Llama's order: consecutive query heads share a KV head."
        wrong = "tiling. In Llama, consecutive query heads share a KV head instead."
    else:
        axis, by, what = "batch", "n_heads", "sequence"
        right = "the order of a folded batch*n_heads axis."
        wrong = "the order n_heads*batch, which does not match a batch*n_heads fold."
    lines = (
        f"x = torch.arange({axis})  # the number of each {what}",
        f"y = {rng.choice(_REPEATS).format(times=by)}",
    )
    code = Snippet({axis: count, by: times}, {}, lines)
    y = code.run()["y"].tolist()
    # Only a place where the two orders differ tells whether they are understood.
    place = rng.choice([i for i in range(len(y)) if i // times != i % count])
    return Question(
        code.code,
        f"Which {what} is y[{place}]?",
        str(y[place]),
        (f"y is {y}.", f"That is {right if y == sorted(y) else wrong}"),
        number_marker(y[place], {}),
    )

"""The shape after a line, in names. The tracer supplies the names."""

from random import Random

from shapes.practice.drills.question import Question
from shapes.practice.drills.snippet import (
    Snippet,
    bracketed,
    either_end,
    listed,
    reordering,
    snippet,
)
from shapes.practice.drills.typed.shapes import shape_marker

TOKENS = "batch seq d_model"
SPLIT = "batch seq n_heads d_head"
HEADS = "batch n_heads seq d_head"
QUERIES = "batch n_heads q_seq d_head"
KEYS = "batch n_heads kv_seq d_head"
SCORES = "batch n_heads q_seq kv_seq"
KV_HEADS = "batch n_kv_heads seq d_head"
GROUPED = "batch n_kv_heads group seq d_head"
GROUPED_QUERIES = "batch n_kv_heads group q_seq d_head"
SHARED_KEYS = "batch n_kv_heads kv_seq d_head"

Line = tuple[dict[str, str], str, str]  # inputs, the expression, and the rule behind it

_IDIOMS: list[Line] = [
    (
        {"x": "batch seq n_heads*d_head"},
        "x.view(batch, seq, n_heads, -1).transpose(1, 2)",
        "The view splits the last axis; the transpose puts n_heads before seq.",
    ),
    (
        {"x": HEADS},
        "x.transpose(1, 2).reshape(batch, seq, -1)",
        "The transpose puts n_heads beside d_head, and -1 joins the two.",
    ),
    (
        {"x": HEADS},
        "x.reshape(-1, seq, d_head)",
        "-1 takes what is left, which folds the heads into the batch for bmm.",
    ),
    (
        {"q": QUERIES, "k": KEYS},
        "q @ k.transpose(-2, -1)",
        "@ sums over d_head: one score for each query and key.",
    ),
    (
        {"q": QUERIES, "k": KEYS},
        "k @ q.mT",
        "@ takes its rows from the left operand, so here the keys come first.",
    ),
    (
        {"weights": SCORES, "v": KEYS},
        "weights @ v",
        "@ sums over kv_seq: each query gets one mix of the values.",
    ),
    (
        {"weights": SCORES, "v": "batch kv_seq n_heads d_head"},
        'torch.einsum("bhqk,bkhd->bqhd", weights, v)',
        "k is missing after the arrow, so it is summed; the rest go in that order.",
    ),
    (
        {"q": GROUPED_QUERIES, "k": SHARED_KEYS},
        "q @ k[:, :, None].mT",
        "The new size-one axis of k broadcasts over group; @ sums over d_head.",
    ),
    (
        {"cache": "batch n_kv_heads past d_head", "k": KV_HEADS},
        "torch.cat([cache, k], dim=2)",
        "cat adds up the sizes along its dim; the other axes must match.",
    ),
    (
        {"k": KV_HEADS},
        "k[:, :, None].expand(-1, -1, group, -1, -1).flatten(1, 2)",
        "expand stretches the new axis to group; flatten joins it to n_kv_heads.",
    ),
    (
        {"x": TOKENS, "w": "d_ff d_model"},
        "F.linear(x, w)",
        "linear stores its weight as (out, in) and replaces only the last axis.",
    ),
    (
        {"x": TOKENS, "w": "d_model vocab"},
        "x[:, -1] @ w",
        "A whole-number index removes seq; @ turns d_model into vocab.",
    ),
    (
        {"x": TOKENS, "w": "d_model 3*n_heads*d_head"},
        "(x @ w).view(batch, seq, 3, n_heads, d_head).unbind(2)[0]",
        "unbind removes the axis of 3, leaving q, k and v with equal shapes.",
    ),
    (
        {"x": HEADS},
        "x.chunk(2, dim=-1)[0]",
        "chunk keeps the axis and gives each piece a share of it.",
    ),
    (
        {"x": "batch context d_embed", "w": "context*d_embed d_hidden"},
        "x.flatten(1) @ w",
        "flatten joins context and d_embed, and @ sums over that joined axis.",
    ),
    (
        {"logits": "batch seq vocab"},
        "logits.view(-1, vocab)",
        "-1 joins batch and seq: one row for each token, as cross_entropy wants.",
    ),
]


def shape(rng: Random) -> Question:
    inputs, expression, rule = rng.choice(_IDIOMS) if rng.random() < 0.55 else _one_operation(rng)
    return shape_question(snippet(rng, inputs, f"y = {expression}"), "y", rule)


def shape_question(code: Snippet, tensor: str, rule: str) -> Question:
    found = code.trace(tensor)
    return Question(
        code.code,
        f"What is the shape of {tensor}, in names?",
        bracketed(found.axes),
        (rule, f"{bracketed(found.axes)} is {found.shape} here."),
        shape_marker(found.shape, code.sizes, found.axes),
    )


def _one_operation(rng: Random) -> Line:
    layout = rng.choice([SPLIT, HEADS, SCORES, KV_HEADS, GROUPED])
    axes = layout.split()
    rank = len(axes)
    i, j = sorted(rng.sample(range(rank), 2))
    dim_i, dim_j = either_end(rng, i, rank), either_end(rng, j, rank)
    new = either_end(rng, j, rank + 1)
    reduce = rng.choice(["sum", "mean", "amax"])
    skip = ":, " * j
    expression, rule = rng.choice(
        [
            (f"transpose({dim_i}, {dim_j})", f"transpose swaps {axes[i]} and {axes[j]}."),
            (
                f"permute({listed(reordering(rng, rank))})",
                "permute lists, for each place in y, the dim of x that goes there.",
            ),
            (
                f"movedim({dim_j}, {dim_i})",
                f"movedim takes {axes[j]} to place {i}; the others keep their order.",
            ),
            (
                f"flatten({i}, {i + 1})",
                f"flatten joins {axes[i]} and {axes[i + 1]}, with {axes[i]} as the outer factor.",
            ),
            (f"{reduce}(dim={dim_j})", f"{reduce} removes the axis that it runs over, {axes[j]}."),
            (f"{reduce}(dim={dim_j}, keepdim=True)", f"keepdim leaves a 1 where {axes[j]} was."),
            (f"unsqueeze({new})", f"unsqueeze({new}) makes dim {new} of the result a new 1."),
            (f"[{skip}-1]", f"A whole-number index removes its axis, {axes[j]}."),
            (f"[{skip}-1:]", f"A slice keeps its axis, so {axes[j]} becomes 1."),
        ]
    )
    return {"x": layout}, f"x{'' if expression[0] == '[' else '.'}{expression}", rule

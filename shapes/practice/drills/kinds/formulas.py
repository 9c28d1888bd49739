"""A cost as a formula in names. The key is the formula that `trace.cost` gives."""

from random import Random

from shapes.practice.drills.kinds.axes import HEADS, KEYS, QUERIES, SHARED_KEYS, TOKENS
from shapes.practice.drills.question import Question
from shapes.practice.drills.snippet import snippet
from shapes.practice.drills.typed.formulas import formula_marker
from shapes.tracer.cost.results import Measure

_ASKS: dict[Measure, str] = {
    "parameters": "How many parameters are there? Give a formula.",
    "forward_flops": "How many matmul FLOPs are in the forward pass? Give a formula.",
    "backward_flops": "How many matmul FLOPs are in the backward pass? Give a formula.",
    "saved_bytes": "How many float32 bytes does autograd save, weights aside? Give a formula.",
    "cache_bytes": "How many float32 bytes would a KV cache hold for a token? Give a formula.",
}
_TWO_A_WEIGHT = "A projection costs 2 FLOPs for each token and weight."
_TWICE = "Each matmul becomes two of the same cost, one for each operand."
_UP, _DOWN = "d_model d_ff", "d_ff d_model"

# The inputs, those of them that need gradients, the lines, and the rule behind each cost.
_CASES: list[tuple[dict[str, str], str, list[str], dict[Measure, str]]] = [
    (
        {"x": TOKENS, "w": _UP},
        "x w",
        ["y = x @ w"],
        {
            "forward_flops": _TWO_A_WEIGHT,
            "backward_flops": _TWICE,
            "saved_bytes": "The weight's gradient needs x. Nothing needs y.",
        },
    ),
    (
        {"x": TOKENS, "w": _UP},
        "w",
        ["y = x @ w"],
        {"backward_flops": "x needs no gradient, so only one of the two matmuls runs."},
    ),
    (
        {"x": TOKENS, "up": _UP, "down": _DOWN},
        "x up down",
        ["y = (x @ up).relu() @ down"],
        {
            "parameters": "Two matrices of the same size.",
            "forward_flops": _TWO_A_WEIGHT,
            "backward_flops": _TWICE,
            "saved_bytes": "x, and the result of relu, which relu and the next matmul share.",
        },
    ),
    (
        {"x": TOKENS, "gate": _UP, "up": _UP, "down": _DOWN},
        "x gate up down",
        ["y = (F.silu(x @ gate) * (x @ up)) @ down"],
        {
            "parameters": "SwiGLU has three matrices of the same size.",
            "forward_flops": _TWO_A_WEIGHT,
            "backward_flops": _TWICE,
            "saved_bytes": "x once, silu's input, both factors of the product, and the product.",
        },
    ),
    (
        {"q": HEADS, "k": HEADS, "v": HEADS},
        "q k v",
        ["y = (q @ k.mT).softmax(dim=-1) @ v"],
        {
            "forward_flops": "Two equal matmuls, with a term for every query, key and feature.",
            "backward_flops": _TWICE,
            "saved_bytes": "q, k and v, and the softmax's result. The raw scores are not kept.",
            "cache_bytes": "A key and a value for each head, at 4 bytes a number.",
        },
    ),
    (
        {"q": QUERIES, "k": KEYS, "v": KEYS},
        "q k v",
        ["y = (q @ k.mT).softmax(dim=-1) @ v"],
        {"forward_flops": "Both matmuls have a term for every query, key and feature."},
    ),
    (
        {"q": QUERIES, "k": SHARED_KEYS, "v": SHARED_KEYS},
        "q k v",
        [
            "keys = k.repeat_interleave(n_heads // n_kv_heads, dim=1)",
            "values = v.repeat_interleave(n_heads // n_kv_heads, dim=1)",
            "y = (q @ keys.mT).softmax(dim=-1) @ values",
        ],
        {
            "forward_flops": "Sharing KV heads saves no FLOPs here: every query head still scores.",
            "cache_bytes": "The cache holds k and v before they are repeated.",
        },
    ),
]
_TRIALS = 3


def formula(rng: Random) -> Question:
    inputs, trained, lines, rules = rng.choice(_CASES)
    measure = rng.choice([*rules])
    wanting = "; ".join(f"{name}.requires_grad_()" for name in trained.split())
    if len(trained.split()) > 2:
        wanting = f"for tensor in ({trained.replace(' ', ', ')}): tensor.requires_grad_()"
    code = snippet(rng, inputs, wanting, *lines, "y.sum().backward()")
    key = code.costs().total[measure]
    trials = [code.sizes, *({n: rng.randrange(2, 999) for n in code.sizes} for _ in range(_TRIALS))]
    return Question(
        code.code,
        _ASKS[measure],
        key.text,
        (rules[measure], f"At these sizes that is {key.value(code.sizes):,}."),
        formula_marker([(sizes, key.value(sizes)) for sizes in trials]),
    )

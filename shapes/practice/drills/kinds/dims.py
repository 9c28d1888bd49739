"""Which dim an operation must run over, and what a causal mask lets through."""

from random import Random

from shapes.practice.drills.kinds.axes import GROUPED_QUERIES, KEYS, QUERIES, SHARED_KEYS
from shapes.practice.drills.question import Question
from shapes.practice.drills.snippet import Snippet, bracketed, listed, reordering, snippet
from shapes.practice.drills.typed.choices import dim_marker
from shapes.practice.drills.typed.numbers import number_marker

# The layout before shuffling, the axis to find, the question, and the reason.
_TASKS = [
    (
        "batch seq d_model",
        "d_model",
        "RMSNorm of y takes a mean of squares over which dim?",
        "Each token is scaled by its own features alone",
    ),
    (
        "batch seq d_model",
        "seq",
        "To pool y into one vector for each sequence, take the mean over which dim?",
        "Pooling averages the tokens",
    ),
    (
        "batch seq n_kv_heads d_head",
        "seq",
        "y is a key cache. torch.cat appends a new token's keys along which dim?",
        "A cache grows in time",
    ),
    (
        "batch seq n_kv_heads d_head",
        "n_kv_heads",
        "y holds GQA's keys. repeat_interleave(group) must run along which dim?",
        "Each KV head serves a group of query heads",
    ),
    (
        "batch seq n_kv_heads d_head",
        "batch",
        "y is a key cache, batched over beams. Which dim do you index to reorder them?",
        "Each beam's cache must follow its beam",
    ),
    (
        "batch seq n_heads d_head",
        "d_head",
        "y holds queries. RoPE rotates pairs of numbers that lie along which dim?",
        "The position sets the angle, but the pairs are a head's features",
    ),
    (
        "batch seq vocab",
        "vocab",
        "y holds logits. Greedy decoding takes the argmax over which dim?",
        "It picks one token from the vocabulary",
    ),
]


def softmax(rng: Random) -> Question:
    choice = rng.random()
    if choice < 0.2:
        letters = _shuffled(rng, "btv")
        inputs = {"x": "batch seq d_model", "w": "vocab d_model"}
        code = snippet(rng, inputs, f'y = torch.einsum("btd,vd->{letters}", x, w)')
        ask = "y holds logits. For next-token probabilities, softmax over which dim?"
        return _find_axis(code, "vocab", ask, "Each position's probabilities must add up to 1")
    if choice < 0.45:
        inputs = {"q": GROUPED_QUERIES, "k": SHARED_KEYS}
        scores = f'torch.einsum("bhgid,bhjd->{_shuffled(rng, "bhgij")}", q, k)'
    elif choice < 0.7:
        inputs = {"q": "batch q_seq n_heads d_head", "k": "batch kv_seq n_heads d_head"}
        i, j = rng.choice([("i", "j"), ("j", "i"), ("t", "s"), ("s", "t")])
        scores = f'torch.einsum("b{i}hd,b{j}hd->{_shuffled(rng, f"bh{i}{j}")}", q, k)'
    else:
        inputs = {"q": QUERIES, "k": KEYS}
        scores = rng.choice(
            ["q @ k.mT", "k @ q.mT", "(k @ q.mT).mT", "(q @ k.mT).permute(0, 3, 2, 1)"]
        )
    code = snippet(rng, inputs, f"y = {scores}")
    ask = "y holds attention scores. The softmax runs over which dim?"
    return _find_axis(code, "kv_seq", ask, "Each query's weights on the keys must add up to 1")


def dim(rng: Random) -> Question:
    layout, axis, ask, why = rng.choice(_TASKS)
    dims = reordering(rng, len(layout.split()))
    return _find_axis(snippet(rng, {"x": layout}, f"y = x.permute({listed(dims)})"), axis, ask, why)


def _shuffled(rng: Random, letters: str) -> str:
    return "".join(letters[dim] for dim in reordering(rng, len(letters)))


def _find_axis(code: Snippet, axis: str, ask: str, why: str) -> Question:
    axes = code.trace().axes
    found = axes.index(axis)
    return Question(
        code.code,
        ask,
        f"dim={found}",
        (f"{why}: {axis}.", f"y is {bracketed(axes)}, so dim {found}, or {found - len(axes)}."),
        dim_marker(found, axes),
    )


def causal(rng: Random) -> Question:
    past, q_seq = rng.randrange(2, 10), rng.randrange(2, 7)
    row = rng.randrange(q_seq)
    ones = "mask = torch.ones(q_seq, past + q_seq, dtype=torch.bool)"
    attend = "F.scaled_dot_product_attention(q, k, v, {})"
    lines, option, rule = rng.choice(
        [
            ((f"{ones}.tril()",), "attn_mask=mask", "tril() lets row i see keys 0 to i."),
            (
                (f"{ones}.tril(past)",),
                "attn_mask=mask",
                "tril(past) lets row i see keys 0 to past + i.",
            ),
            (
                (f"{ones}.triu(past + 1)",),
                "attn_mask=~mask",
                "triu(past + 1) marks the keys after past + i, and ~ allows the rest.",
            ),
            (
                (f"{ones}.triu(past)",),
                "attn_mask=~mask",
                "triu(past) also marks key past + i, so ~ hides a token from itself.",
            ),
            (
                ("mask = torch.arange(past + q_seq) <= past + torch.arange(q_seq)[:, None]",),
                "attn_mask=mask",
                "Row i is at position past + i, and sees the keys up to that position.",
            ),
            ((), "is_causal=True", "is_causal aligns top-left: row i sees keys 0 to i."),
        ]
    )
    inputs = {"q": "1 q_seq 8", "k": "1 past+q_seq 8", "v": "1 past+q_seq 8"}
    code = Snippet({"past": past, "q_seq": q_seq}, inputs, (*lines, f"y = {attend.format(option)}"))
    # With one-hot values, the output is the attention weights.
    probe = Snippet(code.sizes, inputs, ("v = torch.eye(past + q_seq)[None]", *code.lines))
    seen = int(probe.run()["y"][0, row].count_nonzero())
    proper = past + row + 1
    verdict = "as it should" if seen == proper else f"but causal attention needs {proper}"
    return Question(
        code.code,
        f"How many keys does query row {row} attend to? Rows count from 0.",
        str(seen),
        (rule, f"With {past} cached tokens, row {row} sees {seen}, {verdict}."),
        number_marker(seen, code.sizes),
    )

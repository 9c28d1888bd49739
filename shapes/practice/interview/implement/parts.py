"""The parts of each Implement task: one file, written from blank and then extended."""

import ast
import functools
from pathlib import Path

from shapes.practice.catalogue import Kata, find_kata, read_kata
from shapes.practice.interview.given import Exercise, Part

CAUSAL = """\
Now make it causal: a token may attend only to itself and to earlier tokens.
The signature stays the same."""

GROUPED = """\
Now let several query heads share one key and value head. It is still causal.

    attention(x, w_q, w_k, w_v, w_o, n_heads, n_kv_heads)

    w_k, w_v  d_model n_kv_heads*d_head

n_kv_heads divides n_heads, and consecutive query heads share a key head."""

# The last follow-up, of which the seed picks one: its title, its folder and the kata to do.
TWISTS = (
    ("A sliding window", "windowed_attention", "sliding_window_cache"),
    ("A padded batch", "padded_attention", "padding_mask"),
)

WITH_STEP = ("cached_module", "cached_gpt")

ATTENTION_CLASS = """\
Write causal multi-head self-attention as an nn.Module.

    attention = Attention(d_model, n_heads)
    result = attention(x)      both are batch seq d_model; seq is at most 64

It owns four projections from d_model to d_model: queries, keys, values and the
output. Their names, order and layout are yours, and so are their biases.
Use anything but nn.MultiheadAttention.
Floats may be float64, and inputs need not be contiguous."""

BLOCK = """\
Write a pre-norm transformer block as an nn.Module.

    block = Block(d_model, n_heads)
    result = block(x)          both are batch seq d_model; seq is at most 64

First comes causal multi-head self-attention, with four projections from d_model
to d_model. Then comes an MLP, which widens to 4*d_model, applies GELU and
narrows again. Each has a layer norm with a gain, and a residual connection.
Names, order and layout are yours, and so is every bias. In this round, use
anything but nn.MultiheadAttention and nn.TransformerEncoderLayer.
Floats may be float64, and inputs need not be contiguous."""

MODEL = """\
Now the whole model, from your blocks.

    model = GPT(vocab, max_seq, d_model, n_heads, n_layers)
    logits = model(tokens)     batch seq -> batch seq vocab

Add a learned embedding of each token and one of its position. After the blocks
comes a last layer norm. The head is tied to the token embedding, with no bias."""


def attention_parts(seed: int) -> tuple[Part, ...]:
    title, twist, practise = TWISTS[seed % len(TWISTS)]
    part = functools.partial(_part, "attention.py", "attention")
    return (
        part("Multi-head attention", "self_attention", "multi_head_attention"),
        part("A causal mask", "multi_head_attention", "causal_mask", CAUSAL),
        part("Grouped queries", "grouped_query_attention", "grouped_query_attention", GROUPED),
        part("A KV cache", "cached_attention", "kv_cache_step"),
        part(title, twist, practise),
    )


def attention_class_parts(_seed: int) -> tuple[Part, ...]:
    part = functools.partial(_part, "attention.py", "Attention")
    return (
        part("Attention as a class", "attention_module", "attention_module", ATTENTION_CLASS),
        part("Rotary positions", "rotary_module", "apply_rope"),
        part("A KV cache", "cached_module", "cached_attention_module"),
    )


def gpt_parts(_seed: int) -> tuple[Part, ...]:
    part = functools.partial(_part, "gpt.py")
    return (
        part("Block", "A block", "transformer_block", "transformer_block", BLOCK),
        part("GPT", "The model", "gpt_model", "gpt_model", MODEL),
        part("GPT", "A KV cache", "cached_gpt", "cached_attention_module"),
        _kata_part(
            "gpt.py", "Generation", "generate_with_cache", "\nThe model is the grader's own."
        ),
    )


def numpy_mlp_parts(_seed: int) -> tuple[Part, ...]:
    part = functools.partial(_part, "mlp.py")
    return (
        part("forward", "The forward pass", "mlp_forward", "mlp_logits"),
        part("loss", "The loss", "softmax_loss", "stable_cross_entropy"),
        part("gradients", "The gradients", "mlp_gradients", "mlp_step_numpy"),
        part("embedding_gradient", "An embedding", "token_gradients", "embedding_backward"),
    )


def sampling_parts(_seed: int) -> tuple[Part, ...]:
    part = functools.partial(_kata_part, "sampling.py")
    return (
        part("Temperature and top-k", "top_k_sampling"),
        part("Top-p", "top_p_filter"),
        part("The decoding loop", "generate_with_cache"),
        part("Beam search", "beam_search"),
    )


def checks_of(exercise: Exercise) -> Kata:
    folder = Path(__file__).parent / exercise.checks
    return read_kata(folder) if (folder / "kata.toml").is_file() else find_kata(exercise.checks)


def _part(file: str, name: str, title: str, checks: str, practise: str, brief: str = "") -> Part:
    exercise = Exercise(checks, name, has_step=checks in WITH_STEP)
    return Part(title, brief or checks_of(exercise).statement, file, "", 1, exercise, practise)


def _kata_part(file: str, title: str, name: str, remark: str = "") -> Part:
    """A kata as it stands. There is no starter, so the brief gives the signature."""
    kata = find_kata(name)
    function = ast.parse(kata.solution).body[-1]
    assert isinstance(function, ast.FunctionDef)
    signature = f"{name}({', '.join(argument.arg for argument in function.args.args)})"
    return _part(file, name, title, name, name, f"Write {signature}.{remark}\n\n{kata.statement}")

"""Well-known mistakes, each one edit to `model.py` that leaves every shape right."""

import functools
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

from shapes.common.edits import Edit, changed_lines
from shapes.common.source import Source
from shapes.common.usercode import run_source

if TYPE_CHECKING:
    from shapes.models.decoder.model import Decoder


@dataclass(frozen=True)
class Mistake:
    why: str
    edit: Edit


MISTAKES = {
    "split-heads-view": Mistake(
        "A reshape cannot reorder axes, so each query head gets pieces of several tokens.",
        Edit("q.transpose(1, 2)", "q.reshape(batch, n_heads, seq, d_head)"),
    ),
    "merge-heads-view": Mistake(
        "Without the transpose, each token is given the head outputs of other tokens.",
        Edit("out.transpose(1, 2)", "out.reshape(batch, seq, n_heads, d_head)"),
    ),
    "kv-heads-tiled": Mistake(
        "Key and value heads go 0 1 0 1, not 0 0 1 1, so query heads read another group's.",
        Edit("repeat_interleave(group, dim=1)", "repeat(1, group, 1, 1)", everywhere=True),
    ),
    "no-scale": Mistake(
        "Scores are sqrt(d_head) times too large, so the softmax all but picks one key.",
        Edit("q @ k.mT / math.sqrt(d_head)", "q @ k.mT"),
    ),
    "scale-by-d-model": Mistake(
        "Scores are too small, so attention is spread too evenly.",
        Edit("math.sqrt(d_head)", "math.sqrt(self.config.d_model)"),
    ),
    "softmax-over-queries": Mistake(
        "The weights sum to 1 over the queries. With one new token, every weight is 1.",
        Edit("scores.softmax(dim=-1)", "scores.softmax(dim=-2)"),
    ),
    "no-causal-mask": Mistake(
        "Tokens of the prompt see later ones, as they never did in training.",
        Edit("scores.masked_fill(~mask, -math.inf)", "scores"),
    ),
    "mask-ignores-cache": Mistake(
        "The triangle starts top left, as with is_causal=True: a new token sees only the first.",
        Edit("<= q_positions[:, None]", "<= q_positions[:, None] - past"),
    ),
    "rope-ignores-cache": Mistake(
        "Each call's tokens are turned as if the first of them stood at position 0.",
        Edit(
            "rope_angles(q_positions, self.config)", "rope_angles(q_positions - past, self.config)"
        ),
    ),
    "rope-pairs-neighbours": Mistake(
        "Neighbouring features are paired, but these weights were laid out for halves.",
        Edit("x.chunk(2, dim=-1)", "x[..., 0::2], x[..., 1::2]"),
    ),
    "rope-skips-keys": Mistake(
        "With only the queries turned, scores depend on a query's position, not on distance.",
        Edit("rotate(q, angles), rotate(k, angles)", "rotate(q, angles), k"),
    ),
    "norm-over-tokens": Mistake(
        "The mean runs over seq, not d_model, and broadcasting hides it.",
        Edit("mean(dim=-1, keepdim=True)", "mean(dim=1, keepdim=True)"),
    ),
    "gate-and-up-swapped": Mistake(
        "The two projections have one shape, but only the gate goes through SiLU.",
        Edit(
            "silu(self.gate_proj(x)) * self.up_proj(x)", "silu(self.up_proj(x)) * self.gate_proj(x)"
        ),
    ),
}


def with_mistake(model: "Decoder", mistake: Mistake) -> "Decoder":
    """A decoder that shares the weights of `model`, built from the edited source."""
    import torch  # only here, since listing the mistakes needs none

    with torch.device("meta"):
        mistaken = _edited_decoder(mistake)(model.config)
    mistaken.load_state_dict(model.state_dict(keep_vars=True), assign=True)
    return mistaken


def edited_lines(mistake: Mistake) -> list[tuple[int, str, str]]:
    """The number of each line that `mistake` edits, and its code before and after."""
    right, wrong = map(Source.from_text, (_source(), mistake.edit.apply(_source())))
    return [(n, right.code(n), wrong.code(n)) for n in changed_lines(right.text, wrong.text)]


def _source() -> str:
    return files(__package__).joinpath("model.py").read_text(encoding="utf-8")


@functools.cache
def _edited_decoder(mistake: Mistake) -> type["Decoder"]:
    # A name of its own, since beartype tells classes apart by their full names.
    name = f"decoder with {mistake.edit.new} for {mistake.edit.old}"
    return run_source(mistake.edit.apply(_source()), name)["Decoder"]

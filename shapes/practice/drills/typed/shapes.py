"""Shapes as people type them: `(b, h, t, d)`, `batch seq d_model`, `2x8x64`, `torch.Size([2])`."""

import re
from collections.abc import Sequence
from fractions import Fraction

from shapes.practice.drills.question import Mark, Marker, Unreadable
from shapes.practice.drills.typed.choices import means_error
from shapes.practice.drills.typed.syntax import Sizes, parse, sizes_called, tidy, values

ADVICE = "Type one size for each axis, such as (batch, seq, 64) or 2x5x64."

_PREAMBLE = re.compile(
    r"^(yes[ ,.:;]+(to\b)?|\w+\.(shape|stride\(\)) *=+|shape\b|strides?\b)[ :=]*"
)
_WRAPPED = re.compile(r"""(?:torch\.)?(?:size)? ?\((.*)\)|\[(.*)\]|"(.*)"|'(.*)'""")


def shape_marker(
    shape: Sequence[int] | None, sizes: Sizes, axes: Sequence[str] = (), advice: str = ADVICE
) -> Marker:
    """`shape` is None where the code raises. `axes` lets it remark on the order in a product."""

    def mark(text: str) -> Mark:
        if means_error(text):
            return Mark(shape is None)
        typed = split_axes(text, sizes)
        options = [axis_sizes(axis, sizes, advice) for axis in typed]
        if shape is None or len(options) != len(shape):
            return Mark(False)
        if not all(size in option for size, option in zip(shape, options, strict=True)):
            return Mark(False)
        for mine, true in zip(typed, axes, strict=False):
            if is_reordered(mine, true, sizes):
                return Mark(True, f"The size is right. In memory it is {true}, outer factor first.")
        return Mark(True)

    return mark


def split_axes(text: str, sizes: Sizes) -> list[str]:
    """One arithmetic expression for each axis."""
    text = _PREAMBLE.sub("", tidy(text).lower())
    if text in ("scalar", "()", "[]", "torch.size([])"):
        return []
    while (found := _WRAPPED.fullmatch(text)) and _is_balanced(found[found.lastindex or 0]):
        text = found[found.lastindex or 0].strip()
    text = re.sub(r"""["']|(?<=seq)\([qk]\)""", "", text)  # a trace prints seq(q) and seq(k)
    text = re.sub(r"\w+ ?[=:] ?(?=\d)", "", text)  # batch=2
    text = re.sub(r" ?([-+*/]) ?", r"\1", text).rstrip(", ")
    # Every x is a times sign but the ones in these words.
    text = re.sub(r" ?(×|(?<!conte)(?<!\bct)x) ?", "×", text)
    if "," in text or (" " in text and "×" in text):
        parts = _split_outside_brackets(text.replace("×", "*"), "," if "," in text else " ")
    elif re.fullmatch(r"\d+(\*\d+){2,}", text):
        parts = text.split("*")
    elif _is_one_letter_an_axis(text, sizes):
        parts = list(text)
    else:
        parts = _split_outside_brackets(text, " ×")
    # einops writes a product as (batch n_heads); 3d is 3*d.
    parts = [re.sub(r"(?<=[\w)]) (?=[\w(])|(?<=\d)(?=[a-z])", "*", part.strip()) for part in parts]
    return [part.replace("×", "*") for part in parts]


def axis_sizes(axis: str, sizes: Sizes, advice: str) -> set[Fraction]:
    options = values(parse(axis, advice), sizes, advice)
    if max(options) < 0:
        raise Unreadable("Work out the size that -1 would stand for.")
    return options


def _split_outside_brackets(text: str, separators: str) -> list[str]:
    parts = [""]
    for character in text:
        if character in separators and _is_balanced(parts[-1]):
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            return False
    return depth == 0


def _is_one_letter_an_axis(text: str, sizes: Sizes) -> bool:
    """As in an einsum: bhtd. An unknown word is not taken apart."""
    if not re.fullmatch("b[a-z]{1,5}", text):
        return False
    try:
        return all(sizes_called(letter, sizes) for letter in text)
    except Unreadable:
        return False


def is_reordered(typed: str, true: str, sizes: Sizes) -> bool:
    mine, theirs = typed.strip("()").split("*"), true.split("*")
    if len(mine) != len(theirs) or not all(word.isidentifier() for word in mine + theirs):
        return False
    pairs = zip(mine, theirs, strict=True)
    return any(sizes[name] not in sizes_called(word, sizes) for word, name in pairs)

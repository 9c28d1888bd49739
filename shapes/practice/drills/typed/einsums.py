"""Typed einsums. One is right if it computes the same tensor, whatever its letters."""

import re
import string
from collections.abc import Callable

import torch
from torch import Tensor

from shapes.experiments.values import LENIENT
from shapes.practice.drills.question import Mark, Marker, Unreadable
from shapes.practice.drills.typed.syntax import tidy

ADVICE = "Type the pattern for the two tensors, such as bij,bjk->bik."

_TERM = r"(?:[A-Za-z0-9_ ]|\.\.\.)"


def einsum_marker(names: tuple[str, str], run: Callable[[], dict[str, Tensor]]) -> Marker:
    """`run` gives the two operands and `y`, at small sizes that all differ."""

    def mark(text: str) -> Mark:
        text = tidy(text)
        quoted = re.search(r"""(["'])(.*?)\1""", text)
        around = text.replace(quoted[0], " ") if quoted else ""
        typed_order = [word for word in re.findall(r"\w+", around) if word in names]
        bare = re.sub(r"^(?:\w+\.)?einsum ?\((.*)\)$", r"\1", text)
        pattern = _in_letters(quoted[2] if quoted else bare)

        tensors = run()
        orders = [typed_order] if len(typed_order) == 2 else [list(names), list(names[::-1])]
        marks = [_compare(pattern, [tensors[n] for n in order], tensors["y"]) for order in orders]
        if not marks[0].right and marks[-1].right:
            return Mark(True, f"That takes {names[1]} first, then {names[0]}.")
        return marks[0]

    return mark


def _in_letters(pattern: str) -> str:
    """torch's form, also for einops' patterns, whose axes are words."""
    found = re.fullmatch(rf"({_TERM}+),({_TERM}+)(?:- ?>({_TERM}*))?", pattern)
    if not found:
        raise Unreadable(ADVICE)
    terms = [term.strip() for term in found.groups() if term is not None]
    has_words = any(re.search(r"\w \w", term) for term in terms)
    axes = [re.findall(r"\.\.\.|\w+" if has_words else r"\.\.\.|\w", term) for term in terms]
    # Sorted, because without an arrow the result has its axes in alphabetical order.
    names = sorted({axis for term in axes for axis in term} - {"..."})
    if len(names) > 26 or not all(name[0].isalpha() for name in names):
        raise Unreadable(ADVICE)
    letters = {"...": "...", **dict(zip(names, string.ascii_lowercase, strict=False))}
    left, right, *result = ("".join(letters[axis] for axis in term) for term in axes)
    return "->".join([f"{left},{right}", *result])


def _compare(pattern: str, operands: list[Tensor], expected: Tensor) -> Mark:
    try:
        result = torch.einsum(pattern, *operands)
    except RuntimeError:
        return Mark(False, "That raises: its letters do not fit the axes of the two tensors.")
    if result.shape == expected.shape:
        return Mark(LENIENT.close(result, expected))
    if sorted(result.shape) == sorted(expected.shape):
        return Mark(False, "That has the right axes in another order.")
    return Mark(False)

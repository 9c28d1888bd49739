"""How usual a line of tensor code looks, by the runs of three tokens in the kata's right answers.

People write `-x.sum()` and `steps = 0` far more often than `(-x).sum()` and `steps = 1`.
"""

import functools
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator

from shapes.practice.catalogue import all_kata

_TOKEN = re.compile(r"\.\w+|\w+=(?!=)|\w+|\*\*|//|[<>=!+\-*/|&]=|[^\w\s]")
_MINUS_INFINITY = re.compile(
    r"""-(torch|math|np)\.inf|float\(["']-inf["']\)|-float\(["']inf["']\)"""
)
_NOT_VARIABLES = {"torch", "F", "np", "math", "inf", "self", *keyword.kwlist}
_SMOOTHING = 3  # a shorter history counts as if it had been seen this often

_Run = tuple[str, ...]


def usualness(line: str) -> float:
    """The logarithm of its probability."""
    runs, histories = token_counts()
    total = 0.0
    for run in _runs(line):
        chance = (runs[run[-1:]] + 0.5) / histories[()]
        for last in (run[-2:], run):
            chance = (runs[last] + _SMOOTHING * chance) / (histories[last[:-1]] + _SMOOTHING)
        total += math.log(chance)
    return total


@functools.cache
def token_counts() -> tuple[Counter[_Run], Counter[_Run]]:
    """How often each run of up to three tokens occurs, and each history of a token."""
    runs = [run for line in _right_lines() for run in _runs(line)]
    endings = [run[start:] for run in runs for start in range(3)]
    return Counter(endings), Counter(ending[:-1] for ending in endings)


def _right_lines() -> Iterator[str]:
    for kata in all_kata():
        sources = [kata.solution, *(answer.source for answer in kata.right_answers)]
        lines = [line for source in sources for line in source.splitlines()]
        # The other right answers are often edits of the solution, and signatures are no idiom.
        yield from (line for line in dict.fromkeys(lines) if _is_code(line))


def _is_code(line: str) -> bool:
    return line.startswith("    ") and not re.search(r'\bdef |\[(Tensor|np\.ndarray), |"""', line)


def _runs(line: str) -> Iterator[_Run]:
    words = _TOKEN.findall(_MINUS_INFINITY.sub("-inf", line.partition("#")[0]))
    tokens = ["name" if w.isidentifier() and w not in _NOT_VARIABLES else w for w in words]
    padded = ["", "", *tokens, ""]
    return zip(padded, padded[1:], padded[2:], strict=False)

"""The worked example of a kata's statement, as a check of answers."""

import copy
import doctest
import inspect
from typing import Any

from torch.utils._pytree import tree_map

from shapes.common.usercode import run_source
from shapes.experiments.cases import Arguments
from shapes.experiments.runs import Function
from shapes.practice.catalogue import Kata
from shapes.practice.grader.arrays import as_tensor
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.rules import Breach, Watcher


def example_calls(kata: Kata, solution: Function, *, numpy: bool) -> list[Arguments]:
    """The arguments of each call. Results are then compared as numbers, and not as printed."""
    calls: list[Arguments] = []

    def noted(*arguments: Any, **keywords: Any) -> Any:
        bound = inspect.signature(solution).bind(*arguments, **keywords)
        bound.apply_defaults()
        calls.append(copy.deepcopy(dict(bound.arguments)))
        return solution(*arguments, **keywords)

    _first_failure(kata, noted)
    return tree_map(lambda v: as_tensor(v) if hasattr(v, "shape") else v, calls) if numpy else calls


class PassesTheExample:
    """For a class, whose example speaks of modules as they are built."""

    def __init__(self, kata: Kata) -> None:
        self._kata = kata

    def check(self, watcher: Watcher) -> Breach | None:
        assert isinstance(watcher.function, ModuleAnswer)
        answer, names = watcher.function.answer, inspect.signature(watcher.function.layers)
        failure = _first_failure(self._kata, lambda *a, **k: answer(*names.bind(*a, **k).args))
        return Breach(failure, (), "example") if failure else None


class _PastPrints(doctest.OutputChecker):
    """What an answer prints comes before the value of a step, and is no part of it."""

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        lines, check = got.splitlines(keepends=True), super().check_output
        return any(check(want, "".join(lines[i:]), optionflags) for i in range(len(lines) + 1))


def _first_failure(kata: Kata, answer: Function) -> str | None:
    names = run_source(kata.starter, f"{kata.name} (starter)") | {kata.answer_name: answer}
    test = doctest.DocTestParser().get_doctest(kata.statement, names, kata.name, None, 0)
    runner = doctest.DebugRunner(
        _PastPrints(), verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    try:
        runner.run(test, clear_globs=False)  # an argument may be a function that it defines
    except doctest.DocTestFailure as failure:
        step, did = failure.example, f"gives {failure.got.strip()}, not {failure.example.want}"
    except doctest.UnexpectedException as failure:
        step, did = failure.example, f"raises {failure.exc_info[1]!r}"
    else:
        return None
    return f"In the statement's example, `{step.source.strip()}` {did.strip()}."

"""Deciding whether two runs did the same, and saying how they differ."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from shapes.common.errors import error_text
from shapes.common.units import dtype_name
from shapes.experiments.failures import Failure
from shapes.experiments.runs import Run
from shapes.experiments.values import EXACT, Path, Tolerance, is_ordinary, path_text


@dataclass(frozen=True)
class Mismatch:
    failure: Failure
    symptom: str
    subject: str = "return"  # or the argument whose value or gradient differs
    path: Path = ()  # of the differing item, in a result that is a tuple
    have: Any = None
    want: Any = None
    cause: str | None = None  # where the symptom can have only one


def first_mismatch(
    have: Run, want: Run, tolerance: Tolerance, may_change: Collection[str] = ()
) -> Mismatch | None:
    """The first way in which `have` falls short of `want`, a run without an error."""
    if isinstance(have.error, NotImplementedError) and " for " not in str(have.error):
        # torch raises it too, as in: "softmax" not implemented for 'Long'.
        return Mismatch("unfinished", "It is not written yet.")
    if have.error is not None:
        if want.gradients is not None:
            return Mismatch("gradients", f"With gradients on, it raised {error_text(have.error)}")
        return Mismatch("error", f"It raised {error_text(have.error)}")
    if mismatch := compare_values(have.result, want.result, tolerance):
        return mismatch
    for name, expected in want.arguments.items():
        value = have.arguments[name]
        if name in may_change:
            if mismatch := compare_values(value, expected, tolerance, name):
                return mismatch
        elif not _identical(value, expected):
            symptom = f"It changed its argument {name}, which belongs to the caller."
            return Mismatch("changed-input", symptom, name, (), value, expected)
    return _compare_gradients(have.gradients or {}, want.gradients or {}, tolerance)


def compare_values(
    have: Any,
    want: Any,
    tolerance: Tolerance,
    subject: str = "return",
    path: Path = (),
    field: str = "",
) -> Mismatch | None:
    """The first difference between two tensors, plain values, or sequences of them."""
    if isinstance(want, list | tuple) and isinstance(have, list | tuple) and len(have) == len(want):
        fields = getattr(want, "_fields", [""] * len(want))  # a NamedTuple names its parts
        mismatches = (
            compare_values(have[index], item, tolerance, subject, (*path, index), fields[index])
            for index, item in enumerate(want)
        )
        return next(filter(None, mismatches), None)
    difference = _difference(have, want, tolerance)
    if difference is None:
        return None
    failure, predicate = difference
    name = path_text("result" if subject == "return" else subject, path)
    opening = f"The {(field or name).replace('_', ' ')}" if field or name == "result" else name
    return Mismatch(failure, f"{opening} {predicate}.", subject, path, have, want)


def _difference(have: Any, want: Any, tolerance: Tolerance) -> tuple[Failure, str] | None:
    if not isinstance(want, Tensor | list | tuple) and _sort_of(have) == _sort_of(want):
        is_float = isinstance(want, float)
        same = tolerance.close(_number(have), _number(want)) if is_float else have == want
        return None if same else ("values", f"is {have!r}, not {want!r}")
    if not (isinstance(have, Tensor) and isinstance(want, Tensor)):
        return "type", f"is {_sort_of(have)}, not {_sort_of(want)}"
    if have.device != want.device:
        return "type", f"is on the device {have.device}, not {want.device}"
    if not (is_ordinary(have) and is_ordinary(want)):
        return "type", "is not an ordinary dense tensor"
    if have.shape != want.shape:
        return "shape", f"has shape {tuple(have.shape)}, not {tuple(want.shape)}"
    if have.dtype != want.dtype:
        return "dtype", f"is {dtype_name(have.dtype)}, not {dtype_name(want.dtype)}"
    if not tolerance.close(have, want):
        return "values", f"has the right shape, but {_wrong_entries(have, want, tolerance)}"
    return None


def _number(value: float) -> Tensor:
    return torch.tensor(value, dtype=torch.float64)


def _sort_of(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, Tensor):
        return "a tensor"
    if type(value).__module__.startswith("functorch"):
        return "a tensor that still has first-class dims"
    return "None" if value is None else f"of type {type(value).__name__}"


def _wrong_entries(have: Tensor, want: Tensor, tolerance: Tolerance) -> str:
    if want.numel() == 1:
        return f"its value is {have.item():.6g}, not {want.item():.6g}"
    wrong = have.cpu()[tolerance.differing(have, want).cpu()]
    flaw = "NaN" if wrong.isnan().all() else "infinite" if wrong.isinf().all() else "wrong"
    if len(wrong) == want.numel():
        return f"its values are all {flaw}"
    return f"{len(wrong)} of its {want.numel()} values {'is' if len(wrong) == 1 else 'are'} {flaw}"


def _compare_gradients(
    have: dict[str, Tensor], want: dict[str, Tensor], tolerance: Tolerance
) -> Mismatch | None:
    wrong = [name for name in want if not tolerance.close(have[name], want[name], want.values())]
    if lost := next((name for name in wrong if not have[name].any()), None):
        cause = (
            f"The result is cut off from {lost} in autograd's graph. detach(), .data, no_grad, "
            "nn.Parameter(...) and a trip through NumPy or plain numbers all do that."
        )
        symptom = f"The values are right, but no gradient reaches {lost}."
        return Mismatch("gradients", symptom, lost, cause=cause)
    if not wrong:
        return None
    if not want[wrong[0]].any():
        symptom = f"The values are right, but {wrong[0]} gets a gradient, and should get none."
        return Mismatch("gradients", symptom, wrong[0])
    flaw = "NaN" if have[wrong[0]].isnan().any() else "wrong"
    symptom = f"The values are right, but the gradient of {wrong[0]} is {flaw}."
    return Mismatch("gradients", symptom, wrong[0])


def _identical(have: Any, want: Any) -> bool:
    if isinstance(have, Tensor) and isinstance(want, Tensor):
        return have.dtype == want.dtype and EXACT.close(have, want)
    if isinstance(have, list | tuple) and isinstance(want, list | tuple):
        return len(have) == len(want) and all(map(_identical, have, want))
    if isinstance(have, dict) and isinstance(want, dict):
        return have.keys() == want.keys() and all(_identical(have[k], want[k]) for k in want)
    if isinstance(want, torch.Generator) or callable(want):
        return True  # drawing from it, or calling it, is its purpose
    return type(have) is type(want) and bool(have == want)

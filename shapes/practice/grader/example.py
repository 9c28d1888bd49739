"""An input on which an answer fails, described with named axes."""

from typing import Any

import torch
from torch import Tensor

from shapes.common.units import dtype_name
from shapes.experiments.cases import Case
from shapes.experiments.mismatch import Mismatch
from shapes.experiments.values import is_ordinary
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.verdict import Example, Value

MAX_SHOWN_VALUES = 16


def describe(
    spec: Spec, case: Case, mismatch: Mismatch | None = None, result_axes: tuple[str, ...] = ()
) -> Example:
    arguments = tuple(
        _value(name, value, spec.axes.get(name))
        for name, value in case.build(spec.inputs).items()
        if not (spec.checks.layers and name == "weights")
    )
    is_stated = case in spec.examples
    if mismatch is None or (mismatch.have is None and mismatch.want is None):
        return Example(case.sizes, arguments, None, None, is_stated)
    # What `observe` returns is not the answer's result, so the signature does not describe it.
    is_named = not mismatch.path and (spec.checks.observe is None or mismatch.subject != "return")
    axes = spec.axes.get(mismatch.subject) if is_named else None
    is_misshapen = (mismatch.failure, mismatch.subject) == ("shape", "return")
    own_axes = axes if mismatch.failure in ("values", "dtype", "changed-input") else None
    if is_named and is_misshapen:
        own_axes = " ".join(result_axes)
    labels = ("after", "before") if mismatch.failure == "changed-input" else ("have", "want")
    for decimals in (2, 4, 6):
        have = _value(labels[0], mismatch.have, own_axes, decimals)
        want = _value(labels[1], mismatch.want, axes, decimals)
        if mismatch.failure != "values" or have.text != want.text:
            break
    return Example(case.sizes, arguments, have, want, is_stated)


def _value(name: str, value: Any, axes: str | None, decimals: int = 2) -> Value:
    if not (isinstance(value, Tensor) and is_ordinary(value)):
        return Value(name, (), None, "", _text(value, decimals))
    remarks = [dtype_name(value.dtype)] if value.dtype != torch.float32 else []
    if not value.is_contiguous() and name not in ("have", "want"):
        remarks.append(f"strides {value.stride()}")
    shape = tuple(value.shape)
    return Value(
        name, _axis_names(axes, len(shape)), shape, ", ".join(remarks), _text(value, decimals)
    )


def _axis_names(annotation: str | None, rank: int) -> tuple[str, ...]:
    names = [word.partition("=")[0].lstrip("#") for word in (annotation or "").split()]
    is_open = any(name.startswith(("*", "...")) for name in names)
    return () if is_open or len(names) != rank else tuple(names)


def _text(value: Any, decimals: int) -> str:
    if isinstance(value, Tensor):
        is_readable = is_ordinary(value) and value.numel() <= MAX_SHOWN_VALUES
        return _text(value.tolist(), decimals) if is_readable else ""
    if isinstance(value, list | tuple):
        items = [_text(item, decimals) or "tensor" for item in value[: MAX_SHOWN_VALUES + 1]]
        return f"[{', '.join(items)}]" if len(items) <= MAX_SHOWN_VALUES else ""
    if isinstance(value, float):
        is_moderate = value == 0 or 0.1**decimals <= abs(value) < 1e6
        return f"{round(value, decimals) + 0.0:.12g}" if is_moderate else f"{value:.{decimals}g}"
    return repr(value) if value is None or isinstance(value, int | str) else type(value).__name__

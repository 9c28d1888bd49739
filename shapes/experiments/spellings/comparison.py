"""Every spelling of a model, and any functions of the user's, against the definition."""

import inspect
from collections.abc import Iterable, Mapping

import torch

from shapes.common.errors import InputError
from shapes.common.units import dtype_name
from shapes.experiments.cases import Inputs
from shapes.experiments.runs import Function, neutral_state
from shapes.experiments.spellings import measuring
from shapes.experiments.spellings.accuracy import Accuracy, Truth, copied, raised
from shapes.experiments.spellings.inputs import attention_inputs, call, cases_for, mlp_inputs
from shapes.experiments.spellings.results import Comparison, Problem, Row
from shapes.experiments.spellings.sizes import Sizes, complete_sizes
from shapes.experiments.values import ROUNDING
from shapes.models.checks import check_groups
from shapes.models.spellings import absent, variants
from shapes.tracer.annotations import annotated_axes

BASELINE = "reshape"


def compare(
    model: str,
    extra: Mapping[str, Function],
    sizes: Mapping[str, int],
    dtype: torch.dtype | str,
    device: torch.device | str,
) -> Comparison:
    spellings = variants(model)
    _check_extra(extra, taken=spellings)
    sizes = complete_sizes(model, sizes)
    check_groups(sizes.get("n_heads", 1), sizes.get("n_kv_heads", 1))
    dtype = _read_dtype(dtype)
    device = _read_device(device, dtype)

    # Ours are timed without their annotation checks, which a user's function is unlikely to have.
    functions = {name: inspect.unwrap(function) for name, function in spellings.items()}
    functions |= extra
    with neutral_state():
        truths = _truths(model, sizes, dtype, device)
        entrants = [_Entrant(name, function, truths) for name, function in functions.items()]
        rows = _measure(entrants, device, annotated_axes(spellings["reference"])["return"])
    return Comparison(
        model=model,
        sizes=sizes,
        dtype=dtype_name(dtype),
        device=str(device),
        tolerance=ROUNDING[dtype],
        cases=tuple(truths),
        rows=rows,
        absent=absent(model),
    )


def _truths(model: str, sizes: Sizes, dtype: torch.dtype, device: torch.device) -> dict[str, Truth]:
    asked, small = cases_for(model, sizes)
    cases = {name: case.but(dtype=dtype) for name, case in (asked | small).items()}
    if dtype.itemsize == 2:  # a small mistake would hide in the rounding error of 16 bits
        cases |= {f"{name} (float32)": case for name, case in small.items()}
    reference = variants(model)["reference"]
    inputs: Inputs = mlp_inputs if model == "mlp" else attention_inputs
    with torch.device("cpu"):  # whatever the caller's default device is
        return {
            name: Truth(reference, case.but(seed=seed).build(inputs), device)
            for seed, (name, case) in enumerate(cases.items(), start=1)
        }


class _Entrant:
    """One function's way through the cases, and then through the cost measurements."""

    def __init__(self, name: str, function: Function, truths: dict[str, Truth]) -> None:
        self.name = name
        self._function = function
        self._by_case = {case: truth.judge(function) for case, truth in truths.items()}
        self._first = next(iter(self._by_case.values()))
        self._arguments = next(iter(truths.values())).arguments
        self.runs = self._first.value_difference is not None

    def forward_pass(self) -> measuring.Pass:
        arguments = copied(self._arguments)

        def run() -> None:
            try:
                with torch.no_grad():
                    call(self._function, **arguments)
            except (Exception, SystemExit) as error:
                self.runs = False
                self._by_case["the timed runs"] = Accuracy(raised(self._function, error))

        return run

    def row(self, axes: str, relative_time: float | None, allocated: int | None) -> Row:
        found, mismatch = self._by_case.values(), self._first.mismatch
        is_right = mismatch is None or mismatch.failure == "gradients"
        return Row(
            name=self.name,
            shape=self._first.shape,
            axes=tuple(axes.split()) if is_right else None,
            value_difference=_largest(each.value_difference for each in found),
            gradient_difference=_largest(each.gradient_difference for each in found),
            relative_time=relative_time,
            bytes_allocated=allocated,
            problems=self._problems(),
        )

    def _problems(self) -> tuple[Problem, ...]:
        """Mismatches of one kind are reported together."""
        by_kind: dict[object, dict[str, str]] = {}
        for case, each in self._by_case.items():
            if mismatch := each.mismatch:
                is_error, gap = mismatch.failure == "error", each.value_difference
                kind = mismatch.symptom if is_error else (mismatch.failure, gap == torch.inf)
                is_measured = mismatch.failure == "values" and gap != torch.inf
                detail = f" The values are off by {gap:.1e}." if is_measured else ""
                by_kind.setdefault(kind, {})[case] = mismatch.symptom + detail
        return tuple(Problem(next(iter(said.values())), tuple(said)) for said in by_kind.values())


def _measure(entrants: list[_Entrant], device: torch.device, axes: str) -> tuple[Row, ...]:
    runs = {entrant.name: entrant.forward_pass() for entrant in entrants if entrant.runs}
    allocated = {name: measuring.bytes_allocated(run, device) for name, run in runs.items()}
    seconds = measuring.median_seconds(runs, device)
    return tuple(
        entrant.row(axes, seconds[entrant.name] / seconds[BASELINE], allocated[entrant.name])
        if entrant.runs and BASELINE in seconds
        else entrant.row(axes, None, None)
        for entrant in entrants
    )


def _largest(differences: Iterable[float | None]) -> float | None:
    return max((difference for difference in differences if difference is not None), default=None)


def _check_extra(extra: Mapping[str, Function], taken: Iterable[str]) -> None:
    if not isinstance(extra, Mapping) or not all(isinstance(name, str) for name in extra):
        raise InputError('extra must map names to functions, as in {"mine": my_function}.')
    for name, function in extra.items():
        if name in taken:
            raise InputError(f"{name!r} is a built-in spelling. Give your function another name.")
        if isinstance(function, type):
            raise InputError(f"{name} is a class. Give a function that takes the weights.")
        if not callable(function):
            raise InputError(f"{name} is not a function; its type is {type(function).__name__}.")


def _read_dtype(dtype: torch.dtype | str) -> torch.dtype:
    known = {dtype_name(candidate): candidate for candidate in ROUNDING}
    name = dtype_name(dtype)
    if name not in known:
        raise InputError(f"The dtype must be one of {', '.join(known)}, not {name!r}.")
    return known[name]


def _read_device(device: torch.device | str, dtype: torch.dtype) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    known = ["cpu", *([accelerator.type] if accelerator else [])]
    if str(device).partition(":")[0] not in known:
        raise InputError(
            f"There is no device {str(device)!r} here. Choose from: {', '.join(known)}."
        )
    try:
        return torch.zeros(1, dtype=dtype, device=device).device
    except (RuntimeError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"Cannot use {dtype_name(dtype)} on {str(device)!r}: {cause}") from None

"""Whether each claim is true of what ran.

A comment's names are its author's own, so they are learnt. In one call of a function, a name means
the code's variable of that name if there is one, and otherwise the axis that most comments use it
for. It must then fit what the tracer knows: a name is not another of the run's, the batch is not
called a length, and the file's other functions do not use the name for something else. The
names of a product must come in the order in which the run joined their axes.
"""

import ast
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from shapes.comments.claims import Claim, Instance, Instances, claims_in
from shapes.comments.notation import ANY_AXES, ANY_AXIS, Shape, names_in
from shapes.comments.observing import CallSeen, Observed
from shapes.common.source import Location, source_of
from shapes.common.units import plural
from shapes.tracer.algebra.vocabulary import role_of
from shapes.tracer.results import Axis

Axes = tuple[Axis, ...]

# Axes of two families are never the same axis, whatever their sizes.
_FAMILIES = {
    **{"batch": "the batch", "length": "a length", "capacity": "a length", "vocab": "a width"},
    **{"heads": "heads", "kv_heads": "heads", "group": "heads"},
    **{"head": "a width", "model": "a width", "hidden": "a width"},
}
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: lambda base, power: base ** min(power, 8),
}


class Stale(NamedTuple):
    location: Location
    written: str
    seen: Axes | None  # None if it could be any of several tensors
    reason: str


class Checked(NamedTuple):
    stale: list[Stale]
    true: set[Location]
    unchecked: set[Location]  # their lines did not run, or gave no tensor


class _Meaning(NamedTuple):
    axis: Axis
    where: str  # such as "on line 12"


def check_comments(runs: Sequence[Observed], made_up: Collection[str] = ()) -> Checked:
    """A number in a comment is not held against an axis whose size is `made_up`."""
    stale: dict[Location, Stale] = {}
    ran: set[Location] = set()
    written: set[Location] = set()
    for run in runs:
        by_file = defaultdict(list)
        for call in run.calls:
            by_file[call.file].append(call)
        for file, calls in by_file.items():
            check = _FileCheck(file, calls, run, made_up)
            written |= {Location(file, c.line) for c in check.claims if c.shape.is_sure}
            ran |= {Location(file, each.claim.line) for call in check.calls for each in call}
            for found in check.stale():
                stale.setdefault(found.location, found)
    return Checked([stale[key] for key in sorted(stale)], ran - stale.keys(), written - ran)


def known_names(run: Observed, calls: Sequence[CallSeen]) -> set[str]:
    """Words that are sizes here, and so may be axes in a comment."""
    executions = [each for call in calls for each in call.executions]
    return {*run.recorder.recording().sizes, *(n for each in executions for n in each.numbers)}


class _FileCheck:
    def __init__(
        self, file: str, calls: list[CallSeen], run: Observed, made_up: Collection[str]
    ) -> None:
        self._file, self._made_up = file, set(made_up)
        self._sizes = run.recorder.recording().sizes
        self._given = run.recorder.run().space.sizes
        self._run = run
        source = source_of(file)
        self.claims = claims_in(source, known_names(run, calls))
        instances = Instances(source, self.claims, run.recorder.ops)
        self.calls = [[i for i in instances.of(call) if self._is_shape(i)] for call in calls]
        uses = {
            (name, each.claim.line, axis.name): axis
            for call in self.calls
            for each in call
            for name, axis in self._uses(each)
            if _is_named(axis) and not each.claim.is_annotation
        }
        self._in_file = _most_usual([(n, line, axis) for (n, line, _), axis in uses.items()], {})

    def stale(self) -> Iterator[Stale]:
        doubted: dict[Claim, Stale] = {}
        cleared: set[Claim] = set()
        for call in self.calls:
            meanings = self._meanings(call)
            fits = {id(each): self._misfit(each, meanings, False) for each in call}
            true = {
                (each.claim.line, each.claim.shape.choice) for each in call if not fits[id(each)]
            }
            for each in call:
                claim = each.claim
                if claim.shape.choice and (claim.line, claim.shape.choice) in true:
                    continue
                if found := fits[id(each)]:
                    yield found
                elif found := self._misfit(each, meanings, True):
                    doubted.setdefault(claim, found)
                else:
                    cleared.add(claim)
        # A helper serves many axes, and its comments need only be true of one caller's.
        yield from (found for claim, found in doubted.items() if claim not in cleared)

    def _options(self, instance: Instance) -> list[Axes]:
        return list(dict.fromkeys(map(self._run.axes, instance.candidates)))

    def _is_shape(self, instance: Instance) -> bool:
        shape = instance.claim.shape
        return shape.is_sure or any(_paired(shape, axes) for axes in self._options(instance))

    def _uses(self, instance: Instance) -> Iterator[tuple[str, Axis]]:
        shape, options = instance.claim.shape, self._options(instance)
        if instance.is_direct and len(options) == 1 and not shape.choice:
            pairs = _paired(shape, options[0]) or ()
            yield from ((written, axis) for written, axis in pairs if written.isidentifier())

    def _meanings(self, call: list[Instance]) -> dict[str, _Meaning]:
        uses = [(name, each.claim.line, axis) for each in call for name, axis in self._uses(each)]
        return _most_usual(uses, self._in_file)

    def _misfit(
        self, instance: Instance, meanings: dict[str, _Meaning], by_name: bool
    ) -> Stale | None:
        claim, options = instance.claim, self._options(instance)
        sizes = {axis.size for axes in options for axis in axes}
        # A variable such as `dim` or `n` may be no size at all, and then no axis has its value.
        used = sizes | {meaning.axis.size for meaning in meanings.values()}
        variables = {
            name: _Meaning(Axis("?", "?", size), "in the code")
            for name, size in instance.numbers.items()
            if size in used and not (name in meanings and meanings[name].axis.size == size)
        }
        reasons = {}
        for axes in options:
            reason = self._reason(claim, axes, meanings | variables, by_name)
            if by_name and reason is None:
                reason = self._misordered(instance, axes, meanings)
            if reason is None:
                return None
            reasons[axes] = reason
        alike = [axes for axes in options if _paired(claim.shape, axes) is not None] or options
        location = Location(self._file, claim.line)
        if instance.is_direct or len(options) == 1:
            return Stale(location, claim.shape.text, alike[0], reasons[alike[0]])
        return Stale(location, claim.shape.text, None, "no tensor of this line has that shape")

    def _reason(
        self, claim: Claim, axes: Axes, meanings: dict[str, _Meaning], by_name: bool
    ) -> str | None:
        if (pairs := _paired(claim.shape, axes)) is None:
            return f"it has {plural(len(axes), 'axis', 'axes')}"
        for written, axis in pairs:
            if written == axis.name and not axis.is_guess:
                continue  # the tracer's own words, whatever else the code uses them for
            if by_name:
                reason = self._misnamed(written, axis, meanings, claim.is_annotation)
            elif written.isidentifier():
                meant = meanings.setdefault(written, _Meaning(axis, "earlier in it"))
                reason = _clash(written, meant, axis) if _differ(meant.axis, axis) else None
            else:
                reason = self._miscounted(written, axis, meanings)
            if reason:
                return reason
        return None

    def _miscounted(self, written: str, axis: Axis, meanings: dict[str, _Meaning]) -> str | None:
        if written.isdecimal() and written != "1" and self._made_up & {*names_in(axis.name)}:
            return None
        sizes = {name: size for name, size in self._sizes.items() if len(name) > 3}
        sizes |= {
            name: meant.axis.size for name, meant in self._in_file.items() if _is_width(meant)
        }
        sizes |= {name: meant.axis.size for name, meant in meanings.items()}
        size = _evaluate(ast.parse(written, mode="eval").body, sizes)
        if size is None or abs(size - axis.size) < 1:
            return None
        comes_to = "" if written.isdecimal() else f" comes to {size:g}, and"
        return f"{written}{comes_to} stands where it has {_title(axis)}"

    def _misordered(
        self, instance: Instance, axes: Axes, meanings: dict[str, _Meaning]
    ) -> str | None:
        """`torch.ones(batch * seq)` shows no order, and nobody means one by the 3 of `3*C`."""
        joined = dict(pair for value in instance.candidates for pair in self._run.joined(value))
        meant = {name: Axis("?", "?", size) for name, size in instance.numbers.items()}
        meant |= {name: meaning.axis for name, meaning in meanings.items()}
        for written, axis in _paired(instance.claim.shape, axes) or ():
            factors = joined.get(axis, ())
            names = [name for term in written.split("*") if (name := term.strip()).isidentifier()]
            places = [_places(name, meant.get(name), factors) for name in names]
            if all(len(each) == 1 for each in places) and places != sorted(places):
                return f"{written} stands where it has {axis.name}, with the outer factor first"
        return None

    def _misnamed(
        self, written: str, axis: Axis, meanings: dict[str, _Meaning], is_annotation: bool
    ) -> str | None:
        if not written.isidentifier() or axis.size == 1:
            return None
        family = _family(written) if len(written) > 1 or written.lower() in "bt" else None
        if family and _is_plainly_named(axis) and _family(axis.name) not in (None, family):
            return f"{written} stands where it has {_title(axis)}"
        if is_annotation:  # whose names hold for one call only
            return None
        is_the_runs = len(written) > 3 and (role_of(written) or written in self._given)
        if is_the_runs and self._sizes.get(written, axis.size) != axis.size:
            return (
                f"{written} is {self._sizes[written]} in this run, but here it has {_title(axis)}"
            )
        meant = self._in_file.get(written)
        is_variable = written in meanings and meanings[written].where == "in the code"
        if meant and not is_variable and _is_named(axis) and _differ(meant.axis, axis):
            is_one_sort = _family(axis.name) == _family(meant.axis.name) in ("a length", "heads")
            return None if is_one_sort else _clash(written, meant, axis)
        return None


def _paired(shape: Shape, axes: Axes) -> list[tuple[str, Axis]] | None:
    """Each written axis that says something, with the real one. None if their counts differ."""
    written = list(enumerate(shape.axes))
    if ANY_AXES in shape.axes:
        at = shape.axes.index(ANY_AXES)
        written[at : at + 1] = [(at, ANY_AXIS)] * (len(axes) - len(written) + 1)
    if len(written) != len(axes):
        return None
    return [
        (text, axis)
        for (i, text), axis in zip(written, axes, strict=True)
        if text not in (ANY_AXIS, ANY_AXES) and not (axis.size == 1 and i in shape.may_be_one)
    ]


def _places(name: str, meant: Axis | None, factors: Axes) -> list[int]:
    """The factors that a written name could stand for."""
    named_so = [i for i, factor in enumerate(factors) if factor.name == name]
    return named_so or [i for i, each in enumerate(factors) if meant and not _differ(meant, each)]


def _most_usual(
    uses: list[tuple[str, int, Axis]], elsewhere: Mapping[str, _Meaning]
) -> dict[str, _Meaning]:
    """For each name, the axis that most uses agree with. A tie goes to the rest of the file."""
    by_name: dict[str, Counter[Axis]] = defaultdict(Counter)
    lines: dict[tuple[str, Axis], int] = {}
    for name, line, axis in dict.fromkeys(uses):
        by_name[name][axis] += 1
        lines.setdefault((name, axis), line)

    def support(name: str, axis: Axis) -> tuple[bool, int, bool]:
        is_named_so = axis.name == name or _family(name) == _family(axis.name) is not None
        votes = sum(count for other, count in by_name[name].items() if not _differ(axis, other))
        return is_named_so, votes, name in elsewhere and not _differ(axis, elsewhere[name].axis)

    best = {name: max(axes, key=lambda a: support(name, a)) for name, axes in by_name.items()}
    return {name: _Meaning(axis, f"on line {lines[name, axis]}") for name, axis in best.items()}


def _differ(first: Axis, second: Axis) -> bool:
    if first.size != second.size:
        return True
    families = {_family(a.name) if _is_plainly_named(a) else None for a in (first, second)}
    return first.size > 1 and None not in families and len(families) == 2


def _is_named(axis: Axis) -> bool:
    return axis.is_known and not axis.is_guess and not axis.name.isdecimal()


def _is_plainly_named(axis: Axis) -> bool:
    return axis.name.isidentifier() and not axis.is_guess


def _is_width(meaning: _Meaning) -> bool:
    """Then it has one size in every function, as a length need not."""
    return _family(meaning.axis.name) == "a width"


def _family(name: str) -> str | None:
    """Of `past+seq` too, but `n_heads*d_head` has none."""
    families = {_FAMILIES.get(role_of(word) or "") for word in names_in(name)}
    return families.pop() if len(families) == 1 else None


def _clash(name: str, meant: _Meaning, axis: Axis) -> str:
    return f"{name} is {_title(meant.axis)} {meant.where}, but here it stands for {_title(axis)}"


def _title(axis: Axis) -> str:
    return f"{axis.name} ({axis.size})" if _is_named(axis) else str(axis.size)


def _evaluate(node: ast.expr, sizes: Mapping[str, int]) -> float | None:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return sizes.get(name)
        case ast.BinOp(left, operation, right):
            first, second = _evaluate(left, sizes), _evaluate(right, sizes)
            if first is not None and second:
                return _OPERATORS[type(operation)](first, second)
    return None

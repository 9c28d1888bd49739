"""What only a class can get wrong: its parameters, how they start, and state between calls."""

import ast
import functools
import inspect
import itertools
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from shapes.common.errors import error_text
from shapes.common.frames import code_of, is_citable
from shapes.common.source import Location, source_of
from shapes.experiments.cases import Arguments
from shapes.experiments.mismatch import compare_values
from shapes.experiments.runs import attempt
from shapes.experiments.state import Snapshot
from shapes.experiments.values import LENIENT, path_text, storage_of
from shapes.practice.grader.lines import function_around
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.modules.casting import Cast
from shapes.practice.grader.modules.layers import Layer, Linear, Norm
from shapes.practice.grader.modules.uses import Stray, Use
from shapes.practice.grader.rules import Breach, Watcher

MADE_HERE = "it is made here"
_USED_HERE = "it is used here"
_UNMATCHED = "The roles of the parameters could not be worked out:"


def miscast(cast: Cast) -> Breach | None:
    """Why the roles cannot be dealt. A module that raises is better explained by its error."""
    module = cast.survey.module
    if cast.survey.error is not None:
        return None
    for layer in cast.missing:
        if stray := next((s for s in cast.survey.strays if _could_play(s, layer)), None):
            return _unregistered(module, stray)
    if cast.missing and (twins := _twins(module)):
        message = "self.{} and self.{} are one and the same module.".format(*twins)
        return Breach(message, made_at(module, twins[1]), "twins", note=MADE_HERE)
    if not (spare := [use for use in cast.spare if use.lines]):
        return None
    name = cast.survey.parameter_at(spare[0].addresses)
    shape = tuple(cast.survey.addresses[name].shape)
    if any(_could_play_with(spare, layer) for layer in cast.missing):
        names = dict.fromkeys(f"self.{cast.survey.parameter_at(use.addresses)}" for use in spare)
        message = f"{' and '.join(names)} have the right sizes, but are not used as stated."
        return Breach(f"{_UNMATCHED} {message}", spare[0].lines[:1], "misused", note=_USED_HERE)
    if fused := _fused_in(spare[0], cast.missing):
        message = (
            f"One product with self.{name} is as wide as {' and '.join(map(str, fused))} together. "
            "The grader cannot tell such parts apart: give each a matrix and a product of its own."
        )
        return Breach(f"{_UNMATCHED} {message}", spare[0].lines[:1], "fused", note=_USED_HERE)
    if any(_lacks_only_its_bias(spare[0], layer) for layer in cast.missing):
        message = f"self.{name} is the gain, but no parameter is added after it as the bias."
        return Breach(message, spare[0].lines[:1], "no bias", note=_USED_HERE)
    message = f"self.{name}, of shape {shape}, plays no part that the statement has."
    message += f" No parameter plays that of {cast.missing[0]}." if cast.missing else ""
    culprit = f"{sorted(shape)} in place of {cast.missing[:1]}"
    if len(shape) > 1 and (tie := _attempt_to_tie(module, name.partition(".")[0])):
        return Breach(f"{_UNMATCHED} {message}", tie, culprit, note="it stays apart despite this")
    return Breach(f"{_UNMATCHED} {message}", made_at(module, name), culprit, note=MADE_HERE)


def _could_play_with(spare: list[Use], layer: Layer) -> bool:
    """Whether just the layer's weights and bias are left over, so that their use is at fault."""
    if not isinstance(layer, Linear | Norm):
        return False
    rows, columns = layer.shape if isinstance(layer, Linear) else (1, layer.width)
    return sorted(use.addresses.numel() for use in spare) == [columns, rows * columns]


def _fused_in(use: Use, missing: list[Layer]) -> tuple[Linear, ...]:
    """Layers of unequal widths whose matrices, side by side, would have the shape of this one."""
    linear = [layer for layer in missing if isinstance(layer, Linear) and use.kind == "matrix"]
    alike = [layer for layer in linear if layer.shape[0] == use.addresses.shape[-2]]
    for some in itertools.chain(*(itertools.combinations(alike, count) for count in (2, 3))):
        if sum(each.shape[1] * len(each.names.split()) for each in some) == use.addresses.shape[-1]:
            return some
    return ()


def _lacks_only_its_bias(use: Use, layer: Layer) -> bool:
    """A norm whose gain is there goes undealt only for want of a bias that it must have."""
    return isinstance(layer, Norm) and use.kind == "gain" and len(use.addresses) == layer.width


def _attempt_to_tie(module: nn.Module, name: str) -> tuple[Location, ...]:
    """A line of __init__ that sets one layer's weights from another's, `name` being either."""
    code = code_of(type(module).__init__)
    definition = source_of(code.co_filename).definition(code) if code else None
    for statement in definition.body if definition else ():
        parts = [node for node in ast.walk(statement) if isinstance(node, ast.Attribute)]
        owners = {node.attr for node in parts if isinstance(node.value, ast.Name)}
        if code and name in owners and sum(node.attr == "weight" for node in parts) == 2:
            return (Location(code.co_filename, statement.lineno),)
    return ()


def _twins(module: nn.Module) -> tuple[str, str] | None:
    first: dict[nn.Module, str] = {}
    for path, part in module.named_modules(remove_duplicate=False):
        if first.setdefault(part, path) != path and any(True for _ in part.parameters()):
            return first[part], path
    return None


def _could_play(stray: Stray, layer: Layer) -> bool:
    if isinstance(layer, Linear):
        return stray.kind == "matrix" and layer.shape[0] in stray.shape
    kinds = ["table", "added"]
    if isinstance(layer, Norm):
        kinds = ["gain", "added"] if layer.bias else ["gain"]
    return stray.kind in kinds and layer.width in stray.shape[-1:]


def _unregistered(module: nn.Module, stray: Stray) -> Breach:
    unseen = "so parameters() and the optimiser miss its weights."
    for path, part in module.named_modules():
        for name, value in (vars(part) | part._buffers).items():
            if name != "_modules" and stray.storage in map(storage_of, _held(value)):
                own = f"{path}.{name}".lstrip(".")
                if isinstance(value, Tensor):
                    message, culprit = f"self.{own} is not an nn.Parameter, {unseen}", "tensor"
                else:
                    culprit = f"plain {type(value).__name__}"
                    message = f"self.{own} is a {culprit}, which registers nothing, {unseen}"
                if name != "_buffers":
                    return Breach(message, made_at(module, own), culprit, note=MADE_HERE)
    message = f"A layer used in forward is no part of the module, {unseen}"
    return Breach(message, stray.lines, "made in forward", note=_USED_HERE)


def _held(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, nn.Module):
        yield from value.parameters()
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _held(item)


def left_out(cast: Cast) -> str | None:
    """A parameter that no step uses, or a role that none plays. The class can still be loaded."""
    if cast.survey.error is None and cast.survey.unused:
        return f"self.{cast.survey.unused[0]} is never used, so it gets no gradient."
    if cast.survey.error is None and cast.missing:
        return f"No parameter plays the part of {cast.missing[0]}."
    return None


def in_own_names(text: str, answer: ModuleAnswer, values: list[Any]) -> str:
    """With the learner's parameters in place of the kata's weights."""
    for role, addresses in answer.roles(values).items():
        if (written := path_text("weights", (role,))) in text:
            survey = answer.cast(values).survey
            name = survey.parameter_at(addresses)
            is_all = torch.isin(survey.addresses[name], addresses).all()
            text = text.replace(written, f"self.{name}" + ("" if is_all else f" (its {role} part)"))
    return text


def reading(answer: ModuleAnswer, values: list[Any]) -> str | None:
    """Which parameters were taken for the first roles that only results can tell apart."""
    cast, roles = answer.cast(values), answer.roles(values)
    for layer in answer.layers(*answer.split(values)[0]) if cast.survey.error is None else ():
        if isinstance(layer, Linear) and " " in layer.names and layer not in cast.missing:
            own = [f"w_{name}" for name in layer.names.split()]
            names = dict.fromkeys(f"self.{cast.survey.parameter_at(roles[role])}" for role in own)
            return (
                "Wrong results leave the parameters' roles in doubt. As a guess, "
                f"{', '.join(own)} were taken to be {', '.join(names)}."
            )
    return None


def another_form(answer: ModuleAnswer, values: list[Any]) -> str | None:
    """A class may be right, and give wrong values only with weights that are loaded as they are."""
    for name, is_one_more in answer.cast(values).survey.changed.items():
        if not (answer.adds_one and is_one_more):
            return (
                f"self.{name} is changed before it is used, and the kata's weights were put into "
                "it as they are. If it stands for a weight in another form, such as its logarithm, "
                "your class may be right: store the weight itself, so that it can be checked."
            )
    return None


class UsesEveryParameter:
    def check(self, watcher: Watcher) -> Breach | None:
        answer, arguments = _module_of(watcher)
        cast = answer.cast(list(arguments.values()))
        if not (message := left_out(cast)):
            return None
        lines = made_at(cast.survey.module, "".join(cast.survey.unused[:1]))
        return Breach(message, lines, "unused", note=MADE_HERE)


class StartsAt:
    """In a new module, every entry of `role` is `value`; with None, not all are the same."""

    def __init__(self, role: str, value: float | None, *, because: str = "") -> None:
        self._role, self._value, self._because = role, value, because

    def check(self, watcher: Watcher) -> Breach | None:
        answer, arguments = _module_of(watcher)
        values = list(arguments.values())
        if (addresses := answer.roles(values).get(self._role)) is None:
            return None  # a bias that the answer may go without
        start = answer.start(values)[self._role]
        if len(start.unique()) > 1 if self._value is None else (start == self._value).all():
            return None
        survey = answer.cast(values).survey
        module, name = survey.module, survey.parameter_at(addresses)
        how = "starts with all its entries equal"
        how = how if self._value is None else f"does not start at {self._value:g}"
        message = f"self.{name}, which is {self._role}, {how}. {self._because}".strip()
        made = made_at(module, name)
        own = rf"init\.\w+\(self\.{re.escape(name)}\b|self\.{re.escape(name)}\.data\b"
        fills = later_lines(made, own)
        if self._value is not None and not fills:  # the right call, on the wrong weight
            fills = later_lines(made, rf"\b{'ones' if self._value else 'zeros'}_\((?!.*bias)")
        note = "the starting values are set here" if fills else MADE_HERE
        return Breach(message, fills[-1:] or made, f"start of {self._role}", note=note)


class KeepsNoState:
    """A module that has been called gives what a new one gives."""

    def check(self, watcher: Watcher) -> Breach | None:
        answer, usual = _module_of(watcher)
        values = list(usual.values())
        sizes, inputs, _ = answer.split(values)
        cases = [case for case in watcher.cases if case.dtype == watcher.usual.dtype]
        others = (answer.split(list(case.build(watcher.inputs).values())) for case in cases)
        want = answer(*values)
        for earlier in (own for same, own, _ in others if same == sizes):
            module = answer.loaded(values)
            attempt(functools.partial(module, *earlier))
            have, error = attempt(functools.partial(module, *inputs))
            if error is None and not compare_values(have, want, LENIENT):
                continue
            module = answer.loaded(values)
            before = Snapshot(module)
            attempt(functools.partial(module, *earlier))
            changed = [name.partition("[")[0] for name in before.restore()]
            ending = f"raises {error_text(error)}" if error else "gives another result."
            shapes = ", ".join(str(tuple(t.shape)) for t in earlier if isinstance(t, Tensor))
            message = f"A new module is right, but after a call on {shapes} the same one {ending}"
            message += f"\nCalls change self.{changed[0]}." if changed else ""
            lines = made_at(module, changed[0], method=None) if changed else ()
            return Breach(message, lines, "state", note="a call leaves this behind")
        return None


def _module_of(watcher: Watcher) -> tuple[ModuleAnswer, Arguments]:
    assert isinstance(watcher.function, ModuleAnswer), "this rule is for kata with layers"
    return watcher.function, watcher.usual.build(watcher.inputs)


def made_at(module: nn.Module, path: str, method: str | None = "__init__") -> tuple[Location, ...]:
    """The line that sets the attribute at `path`, in the innermost class that the learner wrote."""
    found: tuple[Location, ...] = ()
    owner: Any = module
    for name in path.split("."):
        found = _assignments(owner, method, name)[:1] or found
        owner = getattr(owner, name, None)
    return found


def later_lines(made: tuple[Location, ...], pattern: str) -> tuple[Location, ...]:
    """The lines with a pattern that follow, in the same function, the one that makes a weight."""
    function = function_around(made[0]) if made else None
    lines = range(made[0].line + 1, (function.end_lineno or 0) + 1) if function else ()
    found = (Location(made[0].file, line) for line in lines)
    return tuple(at for at in found if re.search(pattern, source_of(at.file).code(at.line)))


def _assignments(owner: Any, method: str | None, name: str) -> tuple[Location, ...]:
    """Where `method` sets the attribute `name`. None is any method but __init__."""
    found = []
    for title, function in inspect.getmembers_static(type(owner), inspect.isfunction):
        code = inspect.unwrap(function).__code__
        if (title == method if method else title != "__init__") and is_citable(code.co_filename):
            definition = source_of(code.co_filename).definition(code)
            for node in ast.walk(definition) if definition else ():
                match node:
                    case ast.Attribute(attr=own, ctx=ast.Store()) | ast.Call(
                        ast.Attribute(), [ast.Constant(str(own)), _, *_]
                    ) if own == name:
                        found.append(Location(code.co_filename, node.lineno))
    return tuple(sorted(found))

"""How a module's parameters meet its input, seen in one recorded call.

For that call every entry of every parameter holds a number that spells its own address. So whatever
views, slices and concatenations lead to a matmul, its operand says which entries it is made of.
"""

import bisect
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from shapes.common.frames import is_citable
from shapes.common.source import Location
from shapes.experiments.runs import attempt
from shapes.experiments.values import storage_of, tensors_in
from shapes.tracer.graph import Op
from shapes.tracer.recorder import Recorder

Kind = Literal["matrix", "gain", "added", "table"]
Arrange = Callable[[Tensor], Tensor]

MAX_ENTRIES = 2**22  # float32 can spell no more addresses than twice this
_SCALE = 2.0**-5  # small weights keep the activations finite

# By op, what each of its arguments is if it comes from parameters. "left" is a transposed matrix.
_OPERANDS: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(("mm", "bmm", "mv"), ("left", "matrix")),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), ("added", "left", "matrix")),
    **dict.fromkeys(("native_layer_norm", "_fused_rms_norm"), (None, None, "gain", "added")),
    **dict.fromkeys(("native_group_norm", "native_batch_norm"), (None, "gain", "added")),
    **dict.fromkeys(("embedding", "index", "index_select"), ("table",)),
    "convolution": (None, "filters", "added"),
    "addcmul": ("added", "gain", "gain"),
    **dict.fromkeys(("mul", "div"), ("gain", "gain")),
    **dict.fromkeys(("add", "sub"), ("added", "added")),
}
_AS_A_MATRIX: list[Arrange] = [lambda own: own.flatten(1).T[None], lambda own: own.flatten(1)[None]]


@dataclass(eq=False)
class Use:
    """Some entries of the parameters, at the step where they first meet the input."""

    kind: Kind
    addresses: Tensor  # for a matrix: stack, d_in, d_out
    lines: tuple[Location, ...] = ()  # innermost first; none if no step used it
    is_oriented: bool = True  # False of a matrix that may as well be its transpose
    bias: "Use | None" = None  # what is added to its result


@dataclass(frozen=True)
class Stray:
    """A tensor that is used as a parameter would be, and is none."""

    kind: Kind
    shape: tuple[int, ...]
    storage: int
    lines: tuple[Location, ...]


@dataclass
class Survey:
    module: nn.Module
    addresses: dict[str, Tensor]  # of each parameter's entries, in its shape
    uses: list[Use] = field(default_factory=list)  # in order
    strays: list[Stray] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    # The parameters that arithmetic changes before they are used, and whether it only adds 1.
    changed: dict[str, bool] = field(default_factory=dict)
    error: BaseException | None = None
    is_inferred: bool = False  # from a call at other sizes

    def __post_init__(self) -> None:
        self._ends = list(itertools.accumulate(own.numel() for own in self.addresses.values()))
        self.entries = max(self._ends, default=0)

    def parameter_at(self, addresses: Tensor) -> str:
        return list(self.addresses)[bisect.bisect(self._ends, int(addresses.flatten()[0]))]

    @functools.cached_property
    def forms(self) -> list[tuple[str, Arrange] | None]:
        """For each use of a whole parameter, its name and how the use arranges it."""
        return [self._form(use) for use in self.uses]

    def _form(self, use: Use) -> tuple[str, Arrange] | None:
        name = self.parameter_at(use.addresses)
        own = self.addresses[name]
        ways = _AS_A_MATRIX if use.kind == "matrix" and own.ndim > 1 else [Tensor.flatten]
        return next(((name, way) for way in ways if use.addresses.equal(way(own))), None)


def survey(module: nn.Module, call: Callable[[], Any], inputs: Any) -> Survey:
    """Record `call`, which runs `module` on `inputs`. The module's weights are overwritten."""
    found = Survey(module, _addresses(module))
    for name, parameter in module.named_parameters():
        parameter.data = (_SCALE * (1 + found.addresses[name] / MAX_ENTRIES)).float()
    follower = _Follower(found, inputs)

    def recorded() -> None:
        with Recorder(observer=follower.observe):
            call()

    _, found.error = attempt(recorded)
    _place_the_rest(found, follower.use_of >= 0, follower.met)
    return found


def resized(known: Survey, module: nn.Module) -> Survey | None:
    """The survey of the same class at other sizes, with no new call, where that is plain.

    That takes parameters of the same names, or fewer of them, and each used whole.
    """
    found = Survey(module, _addresses(module), is_inferred=True)
    ranks = {name: own.ndim for name, own in known.addresses.items()}
    if any(ranks.get(name) != own.ndim for name, own in found.addresses.items()):
        return None
    twins: dict[Use, Use] = {}
    for use, form in zip(known.uses, known.forms, strict=True):
        if form is None:
            return None
        name, arrange = form
        if name in found.addresses:
            twins[use] = Use(use.kind, arrange(found.addresses[name]), use.lines, use.is_oriented)
    for use, twin in twins.items():
        twin.bias = use.bias and twins.get(use.bias)
    found.uses = list(twins.values())
    found.changed = {name: how for name, how in known.changed.items() if name in found.addresses}
    return found


def _addresses(module: nn.Module) -> dict[str, Tensor]:
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise ValueError("A lazy layer has no weights that the grader can set. Give it its sizes.")
    shapes = {name: parameter.shape for name, parameter in module.named_parameters()}
    counts = [shape.numel() for shape in shapes.values()]
    if sum(counts) > MAX_ENTRIES:
        raise ValueError(f"The module has over {MAX_ENTRIES:,} parameters.")
    parts = torch.arange(sum(counts)).split(counts)
    return {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


class _Follower:
    """Follows, by storage, what comes from the input and what from parameters alone."""

    def __init__(self, found: Survey, inputs: Any) -> None:
        self._found = found
        self._latest: dict[int, int] = {storage_of(t): -1 for t in tensors_in(inputs)}  # in uses
        self._sources: dict[int, tuple[str, ...]] = {
            storage_of(each): (name,) for name, each in found.module.named_parameters()
        }
        self.use_of = torch.full((found.entries,), -1)  # by address
        self.met: dict[str, tuple[Location, ...]] = {}  # the input, in any step; by parameter
        self._together: dict[int, list[Use]] = {}  # uses that made one operand, by the last
        self._alive: list[Any] = []  # so that no storage's number is given out twice

    def observe(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        self._alive += [args, result]
        read = [storage_of(tensor) for tensor in tensors_in((args, kwargs))]
        made = [storage_of(tensor) for tensor in tensors_in(result) if tensor.numel()]
        names = [name for each in read for name in self._sources.get(each, ())]
        if not (reached := [self._latest[each] for each in read if each in self._latest]):
            if names:
                self._sources.update(dict.fromkeys(made, tuple(dict.fromkeys(names))))
            return
        latest = max(reached)
        self.met |= {name: _lines_of(op) for name in names if name not in self.met}
        operands = zip(_OPERANDS.get(op.name, ()), args, strict=False)
        for role, operand in sorted(operands, key=lambda each: each[0] == "added"):
            is_weight = isinstance(operand, Tensor) and storage_of(operand) not in self._latest
            if role and is_weight and operand.is_floating_point() and operand.numel():
                latest = self._note(role, operand, _lines_of(op), latest)
        self._latest.update(dict.fromkeys(made, latest))

    def _note(self, role: Any, operand: Tensor, lines: tuple[Location, ...], latest: int) -> int:
        found = self._found
        kind: Kind = "matrix" if role in ("left", "filters") else role
        if not (names := self._sources.get(storage_of(operand))):
            found.strays.append(Stray(kind, tuple(operand.shape), storage_of(operand), lines))
            return latest
        spelled = (operand.double() / _SCALE - 1) * MAX_ENTRIES
        if spelled.equal(spelled.round().clamp_(0, found.entries - 1)):
            new = [Use(kind, _arranged(spelled.long(), role), lines)]
        else:  # worked out from parameters, as in `w * scale`
            new = [_by_shape(found, name, kind, lines) for name in names]
            if len(names) == 1:
                found.changed[names[0]] = _is_one_more(operand, found.module.get_parameter(*names))
                own, (values, ranks) = found.addresses[names[0]], operand.unique(True, True)
                if len(values) == own.numel():  # scaled entries keep their order
                    new = [Use(kind, _arranged(own.take(ranks), role), lines)]
        for use in new:
            if (owners := self.use_of.take(use.addresses)).min().item() >= 0:
                index = int(owners.flatten()[0])
            else:
                index = len(found.uses)
                self.use_of[use.addresses] = index
                found.uses.append(use)
                if use.kind == "added" and latest >= 0:
                    for owner in self._together.get(latest, [found.uses[latest]]):
                        owner.bias = owner.bias or use
            latest = latest if use.kind == "added" else index
        if len(new) > 1:
            self._together.setdefault(latest, new)
        return latest


def _lines_of(op: Op) -> tuple[Location, ...]:
    return tuple(at for at in op.site.stack if is_citable(at.file))


def _is_one_more(operand: Tensor, parameter: Tensor) -> bool:
    return operand.flatten().float().equal(1 + parameter.flatten())


def _arranged(addresses: Tensor, role: str) -> Tensor:
    """Without the repeats that broadcasting made, and for a matrix as stack, d_in, d_out."""
    if role == "filters":
        return addresses.flatten(1).T[None]
    if role not in ("left", "matrix"):
        return torch.tensor(list(dict.fromkeys(addresses.flatten().tolist())))
    if addresses.ndim == 1:
        return addresses[None, :, None]
    stack = (addresses.mT if role == "left" else addresses).contiguous()
    by_first = {int(matrix[0, 0]): matrix for matrix in stack.view(-1, *stack.shape[-2:])}
    return torch.stack(list(by_first.values()))


def _by_shape(found: Survey, name: str, kind: Kind, lines: tuple[Location, ...] = ()) -> Use:
    """A whole parameter, where the run does not show how it is arranged."""
    addresses = found.addresses[name]
    if kind != "matrix" or addresses.ndim < 2:
        return Use("gain" if kind == "matrix" else kind, addresses.flatten(), lines)
    matrix = addresses.flatten(1)
    is_transposed = isinstance(_owner(found, name), nn.Linear | nn.Conv2d)
    return Use(kind, (matrix.T if is_transposed else matrix)[None], lines, is_oriented=False)


def _owner(found: Survey, name: str) -> nn.Module:
    return found.module.get_submodule(name.rpartition(".")[0])


def _place_the_rest(found: Survey, is_used: Tensor, met: dict[str, tuple[Location, ...]]) -> None:
    """Each parameter with no known use goes behind the last one of its kind that was made before.

    The class can then still be loaded, and a comparison shows where the step is missing.
    """
    before: Use | None = None
    for name, addresses in found.addresses.items():
        if not addresses.numel() or is_used.take(addresses).any():
            before = None
            continue
        found.unused += [] if name in met else [name]
        is_bias = before is not None and before.addresses.shape[-1:] == addresses.shape
        use = _by_shape(found, name, "added" if is_bias else "matrix", met.get(name, ()))
        if is_bias and before is not None:
            before.bias = use
        first = int(addresses.min())
        made_before = [
            index
            for index, other in enumerate(found.uses)
            if other.kind == use.kind and int(other.addresses.min()) < first
        ]
        found.uses.insert(max(made_before, default=-1) + 1, use)
        before = None if is_bias else use

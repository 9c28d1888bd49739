"""The record of a run that the layers above read: plain data, with no tensor and no frame."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from shapes.common.source import Location, Span

Kind = Literal["math", "view", "copy"]
Phase = Literal["forward", "backward", "optimizer"]
# A backward step works out a "gradient", "adds" it to an earlier one of the same tensor, "stores"
# it as `.grad`, or "recomputes" what a checkpoint did not keep. The user's own lines have no role.
Role = Literal["", "gradient", "adds", "stores", "recomputes"]
Severity = Literal["mistake", "warning", "error"]


class Call(Struct, frozen=True, gc=False):
    """One run of a user's function."""

    index: int  # position in Recording.calls
    parent: int | None  # index of the call that made this one
    called_at: int  # line in the parent; 0 without one
    file: str
    function: str  # qualified name, such as LlamaAttention.forward
    first_line: int
    module: str  # path of the nn.Module that it ran in, such as layers.0.self_attn; or ""


class Axis(NamedTuple):
    name: str  # arithmetic over the run's sizes, or a text that starts with ?
    label: str  # the name for reading: seq(q) and seq(k) are told apart, and a long one is short
    size: int
    evidence: str = ""  # the kind, as in algebra/evidence.py
    is_guess: bool = False

    @property
    def is_known(self) -> bool:
        return not self.name.startswith("?")


class Naming(NamedTuple):
    """One reason for which a name was given."""

    name: str
    size: int
    why: str  # a clause
    is_guess: bool
    at: Location | None  # the line of code that says so
    words: frozenset[str] = frozenset()  # those in `name` that the code brought in


class Output(NamedTuple):
    """One tensor that a step returned. No Struct, so that `asdict(step)` can be written as JSON."""

    id: int  # as in Step.operands
    axes: tuple[Axis, ...]
    labels: tuple[str, ...]  # of the axes; kept because every listing compares them
    shape: tuple[int, ...]
    dtype: str  # such as float32
    storage: int  # the same for tensors that share memory

    @property
    def names(self) -> tuple[str, ...]:
        return tuple([axis.name for axis in self.axes])


@dataclass(slots=True, unsafe_hash=True)  # frozen, it would take six times as long to build
class Step:
    """One operation as the user wrote it, however many kernels torch ran for it."""

    file: str
    line: int
    op: str
    kind: Kind
    outputs: tuple[Output, ...]  # never empty; several for split, topk and the like
    bytes_copied: int  # a math step has some too when it hides a copy
    flops: int  # of matmuls, attention and convolutions only; a multiply-add counts 2
    sums_over: tuple[str, ...]
    batched_over: tuple[str, ...]
    call: int  # index in Recording.calls
    module: str  # like Call.module, but down to torch's own: layers.0.self_attn.q_proj
    operands: tuple[int, ...]  # ids of earlier outputs, and of tensors made before the trace
    span: Span
    written_as: str  # the function or method that the source calls here; "" for an operator
    phase: Phase
    may_copy_more: bool  # inside its kernel, where that depends on the device and the sizes
    changes_dtype: bool  # by a cast, a comparison, or promotion among floats
    forward: int | None = None  # of a backward step: the index of the step that it is shown under
    role: Role = ""

    @property
    def axes(self) -> tuple[str, ...]:
        return self.outputs[0].names

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outputs[0].shape

    @property
    def dtype(self) -> str:
        return self.outputs[0].dtype


@dataclass(frozen=True, slots=True)
class Finding:
    check: str  # stable name, such as view-cuts-axes
    severity: Severity
    message: str  # what happened in axis names, the line, and what to do; several lines of text
    locations: tuple[Location, ...]  # the line at fault first, then where it showed


@dataclass(frozen=True, slots=True)
class Coverage:
    """How much of the run the tracer understood."""

    ops: int
    axes: int
    named_axes: int  # a bare number is no name
    ops_without_rule: tuple[str, ...]
    stopped_at_limit: bool  # later ops ran but were not recorded
    guessed_axes: int = 0
    unknown_axes: int = 0


@dataclass(frozen=True, slots=True)
class Recording:
    steps: tuple[Step, ...]
    calls: tuple[Call, ...]
    findings: tuple[Finding, ...]
    coverage: Coverage
    sizes: dict[str, int]  # of every name in use
    ignored: int = 0  # findings left out at the caller's wish
    namings: tuple[Naming, ...] = ()
    legend: dict[str, str] = field(default_factory=dict)  # what each short name in a label means
    shortened: dict[str, str] = field(default_factory=dict)  # long axis names, in those short ones

    @property
    def has_raised(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

"""The names that running code states outright: in its jaxtyping signatures and its config."""

import re
from dataclasses import is_dataclass
from inspect import getattr_static
from types import CodeType, FrameType

from torch import Tensor, nn

from shapes.common.source import refresh
from shapes.tracer.algebra.vocabulary import role_of
from shapes.tracer.annotations import written_axes
from shapes.tracer.capture import Capture
from shapes.tracer.config_sizes import config_sizes
from shapes.tracer.graph import Annotation
from shapes.tracer.results import Call

_written: dict[int, tuple[CodeType, dict[str, str]]] = {}  # by id: hashing code is slow


class Stated:
    """Listens to the stack, fills `annotations`, and passes all that it hears on to the watcher."""

    def __init__(
        self, capture: Capture, annotations: list[Annotation], reads_configs: bool
    ) -> None:
        self._ops, self._value, self._watcher = capture.ops, capture.value, capture.watcher
        self._annotations, self._reads_configs = annotations, reads_configs
        self._annotated: set[int] = set()  # calls inside a function whose signature gave names

    def entered(self, frame: FrameType, call: Call, called_at: int) -> int:
        if call.parent is not None:
            code, is_helper = frame.f_code, call.parent in self._annotated
            if id(code) not in _written:
                refresh(code.co_filename)
                _written[id(code)] = (code, written_axes(code, frame.f_globals))
            if written := _written[id(code)][1]:
                self._read_signature(frame, written, is_helper)
            if written or is_helper:
                self._annotated.add(call.index)
        return self._watcher.entered(frame, call, called_at)

    def moved(self, frame: FrameType, call: Call) -> int:
        return self._watcher.moved(frame, call)

    def met_model(self, model: nn.Module, caller: Call | None, called_at: int) -> None:
        self._watcher.met_model(model, caller, called_at)
        if self._reads_configs and (config := vars(model).get("config")) is not None:
            # Not hasattr: a dict that is read by attribute raises KeyError.
            if is_dataclass(config) or getattr_static(config, "model_type", None) is not None:
                self._annotations.append(Annotation(len(self._ops), (), config_sizes(config)))

    def _read_signature(self, frame: FrameType, written: dict[str, str], is_helper: bool) -> None:
        code, variables = frame.f_code, frame.f_locals
        count = code.co_argcount + code.co_kwonlyargcount
        arguments = {name: variables.get(name) for name in code.co_varnames[:count]}
        axes = tuple(
            (self._value(tensor), text)
            for name, text in written.items()
            if isinstance(tensor := arguments[name], Tensor)
        )
        mentioned = " ".join(written.values())
        sizes = {
            name: size
            for name, size in arguments.items()
            if type(size) is int and size > 0 and not is_helper and _is_axis_name(name, mentioned)
        }
        self._annotations.append(Annotation(len(self._ops), axes, sizes, is_helper))


def _is_axis_name(name: str, annotations: str) -> bool:
    is_usual = role_of(name) in ("heads", "kv_heads", "group", "head")
    return is_usual or name in re.findall(r"\w+", annotations)

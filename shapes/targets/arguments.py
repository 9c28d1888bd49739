"""Values for the parameters that are not tensors, config objects among them."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any, get_args

from shapes.common.errors import InputError, unknown_name
from shapes.targets.configs import UNKNOWN, OpenConfig, sounds_like_a_size, usual_value, usual_word
from shapes.targets.request import Request
from shapes.targets.sizing import choose_sizes, is_width
from shapes.targets.target import Target
from shapes.tracer.algebra.vocabulary import DATA_ROLES, role_of

_CONFIG_NAMES = ("config", "cfg", "args", "params")
_ANY_COUNT = 24  # has many divisors
_LAST_AXIS = 4  # a `dim` up to this says which axis, as in softmax(dim=1), and not how wide


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """The named parameters, with postponed annotations evaluated where they can be."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # built in C
        return []
    with suppress(Exception):  # they may name things that exist only for type checkers
        signature = inspect.signature(function, eval_str=True)
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return [p for p in signature.parameters.values() if p.kind not in starred]


def as_call(
    parameters: list[Parameter], values: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """By position as far as possible, since decorators do not always pass keywords on."""
    keywords, positional = dict(values), []
    for parameter in parameters:
        if parameter.name not in keywords or parameter.kind == Parameter.KEYWORD_ONLY:
            break
        positional.append(keywords.pop(parameter.name))
    return tuple(positional), keywords


class Arguments:
    """Hands out values from the options, and keeps the sizes that they imply."""

    def __init__(self, request: Request, like: Target | None = None) -> None:
        shared = like.settings | like.sizes if like else {}
        self._given: dict[str, Any] = shared | request.sizes | request.arguments
        self.unused = set(request.arguments)
        self.numbers: dict[str, int] = {}  # every whole number that a parameter has
        self._invented: dict[str, Any] = {}
        self._on_inputs: list[str] = []
        self._offered: list[str] = []
        self._asked = list(request.sizes)
        self.sizes = (like.sizes if like else {}) | request.sizes
        self.note_sizes(request.arguments)

    def note_sizes(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if type(value) is int and value > 0 and _is_width(name, value):
                self.sizes.setdefault(name, value)

    def note_given(self, names: list[str]) -> None:
        """An `--arg` that shares its name with an axis is that axis's size."""
        self._on_inputs = names
        self.sizes |= {n: self._given[n] for n in names if type(self._given.get(n)) is int}

    def values(
        self, owner: Callable[..., Any], parameters: list[Parameter], builds: bool = False
    ) -> dict[str, Any]:
        """An `owner` that `builds` a model or a config has settings, which can be made up."""
        self._offered += [parameter.name for parameter in parameters]
        values = {p.name: self._given[p.name] for p in parameters if p.name in self._given}
        self.unused -= values.keys()
        for name, value in values.items():
            if is_config_name(name) and isinstance(value, type):
                values[name] = self._config(value)
        rest = [parameter for parameter in parameters if parameter.name not in values]
        by_role = {role_of(name): size for name, size in self.sizes.items() if is_width(name)}
        for parameter in rest:  # --size d_model=64 also sets a parameter called n_embd
            name, default = parameter.name, parameter.default
            if type(default) is int and _is_width(name, default) and role_of(name) in by_role:
                values[name] = by_role[role_of(name)]
        self.note_sizes({p.name: values.get(p.name, p.default) for p in rest})
        for parameter in rest:
            # A size of -1 or None may be one that the caller is meant to fill in.
            role, is_int = role_of(parameter.name), parameter.annotation in (int, "int")
            is_needed = role == "vocab" or (role == "capacity" and is_int)
            is_blank = is_needed and parameter.default in (-1, None)
            if parameter.default is Parameter.empty or (is_blank and builds):
                values[parameter.name] = self._made_up(owner, parameter, builds)
        if missing := [name for name, value in values.items() if value is UNKNOWN]:
            title = getattr(owner, "__qualname__", type(owner).__name__)
            options = " ".join(f"--arg {name}=VALUE" for name in missing)
            each = "one" if len(missing) == 1 else "them"
            raise InputError(
                f"{title} needs a value for {', '.join(missing)}. Give {each} with {options}."
            )
        held = {p.name: values.get(p.name, p.default) for p in parameters}
        self.numbers |= {name: value for name, value in held.items() if type(value) is int}
        return values

    def notes(self) -> Iterator[str]:
        if self._invented:
            values = ", ".join(f"{name}={value}" for name, value in self._invented.items())
            yield f"Made up: {values}. Set others with --arg NAME=VALUE."

    def unclaimed(self, on_inputs: list[str]) -> tuple[str, ...]:
        """The given sizes that neither an input nor a parameter has taken, by name or by role."""
        taken = {*on_inputs, *self._offered}
        roles = {role_of(name) for name in taken if is_width(name)}
        return tuple(n for n in self._asked if n not in taken and role_of(n) not in roles)

    def refuse_unused(self) -> None:
        for name in sorted(self.unused):
            raise unknown_name("parameter", name, self._offered)

    def _made_up(self, owner: Callable[..., Any], parameter: Parameter, builds: bool) -> Any:
        name, kind = parameter.name, parameter.annotation
        kind = next(filter(dataclasses.is_dataclass, get_args(kind)), kind)  # of a union
        if name in self.sizes:
            return self.sizes[name]
        # In a call, `dim` may say which axis, and `max_new_tokens` how long to run.
        is_unsure = name == "dim" or role_of(name) == "capacity"
        if is_config_name(name) and not dataclasses.is_dataclass(kind):
            kind = _config_class(owner, kind)
            if kind is None:
                self.unused.clear()
                self._offered += self._given
                return OpenConfig(self._given, self._setting)
            return self._config(kind)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            return self._config(kind)
        if builds:
            if (value := self._setting(name)) is not UNKNOWN:
                return value
            if kind in (int, "int") or (kind is Parameter.empty and sounds_like_a_size(name)):
                return self._invented.setdefault(name, _ANY_COUNT)
        elif name == "start_pos":
            return self._setting(name)
        elif role_of(name) and kind in (int, "int", Parameter.empty) and not is_unsure:
            self.sizes = choose_sizes([name], self.sizes)
            return self.sizes[name]
        return UNKNOWN

    def _setting(self, name: str) -> Any:
        """A value for one of a model's settings, or UNKNOWN."""
        self._offered.append(name)
        word = name if role_of(name) else usual_word(name)
        if role_of(word) in DATA_ROLES and name not in self._on_inputs:
            word = "capacity" if role_of(word) == "length" else "batch"  # it must hold the input
        if (value := usual_value(name)) is not UNKNOWN:
            self._invented[name] = self.numbers[name] = value
        elif role_of(word):
            value = choose_sizes([word], self.sizes)[word]
            if word == name or role_of(word) not in map(role_of, self.sizes):
                self.sizes[word] = value
            if word != name:
                self._invented[name] = value
        return value

    def _config(self, cls: type) -> Any:
        values = self.values(cls, parameters_of(cls), builds=True)
        if inspect.getfullargspec(cls).varkw:  # it takes any setting
            values = {name: self._given[name] for name in self.unused} | values
            self.unused.clear()
        config = cls(**values)
        # A __post_init__ may work a field out again, as head_dim from dim and n_head.
        built = {name: getattr(config, name, None) for name in self.sizes}
        self.sizes |= {name: size for name, size in built.items() if type(size) is int and size > 0}
        return config


def is_config_name(name: str) -> bool:
    return name in _CONFIG_NAMES or name.endswith(("_config", "_cfg", "_args"))


def is_config(parameter: Parameter) -> bool:
    return is_config_name(parameter.name) or dataclasses.is_dataclass(parameter.annotation)


def needs_tensor(parameter: Parameter) -> bool:
    """For a required parameter of the call, which has no jaxtyping annotation."""
    if parameter.annotation is not Parameter.empty:
        return "Tensor" in str(parameter.annotation)
    is_size = len(parameter.name) > 1 and role_of(parameter.name) not in (None, "batch", "length")
    return not is_size and parameter.name != "start_pos" and not is_config(parameter)


def _is_width(name: str, value: int) -> bool:
    return is_width(name) and not (name == "dim" and value <= _LAST_AXIS)


def _config_class(owner: Callable[..., Any], annotation: Any) -> type | None:
    """The annotation's, or the one dataclass in the owner's file that is named like a config."""
    if isinstance(annotation, type) and annotation.__name__.lower().endswith(_CONFIG_NAMES):
        return annotation
    members = vars(sys.modules[owner.__module__]).values()
    found = {
        member
        for member in members
        if isinstance(member, type)
        and dataclasses.is_dataclass(member)
        and member.__name__.lower().endswith(_CONFIG_NAMES)
    }
    return found.pop() if len(found) == 1 else None

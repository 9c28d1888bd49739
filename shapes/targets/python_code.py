"""A function, a module class, a module or a method of one as a target."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from inspect import Parameter
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from shapes.common.errors import InputError, unknown_name
from shapes.common.units import dtype_name
from shapes.common.usercode import describe_where_raised
from shapes.targets import tensors
from shapes.targets.arguments import Arguments, as_call, is_config, is_config_name, parameters_of
from shapes.targets.factories import returns_a_model
from shapes.targets.inputs import (
    UnknownAxesError,
    first_input_of,
    guesses_for,
    input_notes,
    may_be_tensor,
    wanted_inputs,
)
from shapes.targets.loading import Loaded, load_code
from shapes.targets.request import Request
from shapes.targets.sizing import choose_sizes, is_width, sizes_for_tracer
from shapes.targets.target import Target

MAX_WEIGHT_TENSORS = 10_000


class _TooManyWeightsError(InputError):
    pass


def python_target(place: str, request: Request, like: Target | None = None) -> Target:
    """`place` is FILE.py:NAME or package.module:NAME, and may end in .METHOD."""
    with _creating(request):
        loaded = load_code(place)
    notes = list(loaded.notes)
    try:
        target = _built(place, loaded, request, like)
    except _TooManyWeightsError:
        if request.real_values or any(map(is_width, request.sizes | request.arguments)):
            raise
        target = _built(place, loaded, replace(request, meta=True), like)
        notes.append("Its default sizes are large, so it runs on shapes alone, as with --meta.")
    return replace(target, notes=(*target.notes, *notes))


def _creating(request: Request) -> AbstractContextManager[object]:
    return torch.device("meta") if request.meta else nullcontext()


def _built(place: str, loaded: Loaded, request: Request, like: Target | None) -> Target:
    named = {name: _meaning(name, value, loaded) for name, value in request.arguments.items()}
    request = replace(request, arguments=named)
    code = loaded.code
    if isinstance(code, nn.Module):
        code = getattr(code, "_orig_mod", code)  # torch.compile's wrapper hides the signature
    try:
        with _creating(request):
            target = code_target(place, code, request, {}, like, loaded.method)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Cannot build {place}. {describe_where_raised(error)}") from error
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Cannot build {place}. {describe_where_raised(error)}\n"
            "Set its arguments with --size NAME=N and --arg NAME=VALUE, or trace a program that "
            "builds it with `shapes run`. If it is too large, add --meta."
        ) from error
    return replace(target, creates_on_meta=request.meta)


def _meaning(name: str, value: Any, loaded: Loaded) -> Any:
    """--arg cfg=GPT_CONFIG_124M means that name in the code's file, and torch.half the dtype.

    A config may also be in another file, as FILE.py:NAME.
    """
    if not isinstance(value, str):
        return value
    if value.startswith("torch."):
        return getattr(torch, value.removeprefix("torch."), value)
    if not is_config_name(name):
        return value
    return load_code(value).code if ":" in value else vars(loaded.module).get(value, value)


def code_target(
    title: str,
    code: Any,
    request: Request,
    renamed: Mapping[str, str],
    like: Target | None = None,
    method: str | None = None,
) -> Target:
    """`renamed` gives other names for some of the axes in the annotations."""
    device = "meta" if request.meta else "cpu"
    arguments = Arguments(request, like)
    if returns_a_model(code):
        code = _construct(code, arguments)
    is_module = issubclass(code if isinstance(code, type) else type(code), nn.Module)
    parameters = _call_parameters(code, method, is_module)
    wanted, unknown = wanted_inputs(parameters, request, renamed, is_module, like)
    is_first = bool(unknown) and unknown == [parameters[0].name]
    if unknown and (not is_module or (request.is_shared and not is_first)):
        raise UnknownAxesError(unknown)
    names = [name for each in wanted.values() for name in each.names]
    arguments.note_given(names)
    if isinstance(code, type):
        code = _construct(code, arguments)
    if unknown and not is_first:
        raise UnknownAxesError(unknown, guesses_for(code, unknown, arguments.numbers))
    if unknown:
        first, sizes = first_input_of(code, unknown[0], arguments.numbers)
        if request.dtype and first.dtype.is_floating_point:
            first = first._replace(dtype=getattr(torch, request.dtype))
        wanted = {unknown[0]: first} | wanted
        names, arguments.sizes = first.names + names, sizes | arguments.sizes
    if is_module:
        code = code.to(device).eval()
        if request.dtype:
            tensors.cast_weights(code, getattr(torch, request.dtype))
        for holder in (code, getattr(code, "config", None), *code.modules()):
            arguments.note_sizes(getattr(holder, "__dict__", {}))
    function = code if method in (None, "forward") and is_module else _method(code, method)
    others = [parameter for parameter in parameters if parameter.name not in wanted]
    arguments.note_sizes({p.name: p.default for p in others if p.name not in request.arguments})
    # A config has sizes of its own, which the inputs must then fit.
    values = arguments.values(function, [p for p in others if is_config(p)])
    settings = {
        name: size for name, size in arguments.numbers.items() if name in names and size > 0
    }
    arguments.sizes = choose_sizes(names, settings | arguments.sizes)
    values |= arguments.values(function, [p for p in others if not is_config(p)])
    if not request.is_shared:
        arguments.refuse_unused()
    module = code if is_module else None
    n_ids = tensors.count_ids(module, arguments.sizes) if request.real_values else None
    made = {
        name: tensors.make(name, each, arguments.sizes, device, n_ids)
        for name, each in wanted.items()
    }
    inputs = {name: " ".join(each.axes) for name, each in wanted.items()}
    left_out = [parameter for parameter in others if parameter.name not in values]
    return Target(
        title,
        function,
        *as_call(parameters, values | made),
        tensors=made,
        axes={made[name]: axes for name, axes in inputs.items()},
        sizes=sizes_for_tracer(arguments.sizes, [w.names for w in wanted.values()], request.sizes),
        inputs=inputs,
        module=module,
        notes=(*input_notes(wanted, left_out, device), *arguments.notes(), *_source_notes(code)),
        device=device,
        unclaimed=arguments.unclaimed(names),
        unused=frozenset(arguments.unused),
        left_out=tuple(parameter.name for parameter in left_out if may_be_tensor(parameter)),
    )


def _method(code: Any, name: str | None) -> Any:
    if name is None:
        return code
    if not hasattr(code, name):
        own = vars(code if isinstance(code, type) else type(code))
        raise unknown_name("method", name, [key for key in own if not key.startswith("_")])
    return getattr(code, name)


def _call_parameters(code: Any, method: str | None, is_module: bool) -> list[Parameter]:
    """Those of the call, which for a class is made on an instance that does not exist yet."""
    name = method or ("forward" if is_module else "__call__" if isinstance(code, type) else None)
    call = _method(code, name)
    if isinstance(call, nn.Module):
        call = call.forward
    function = inspect.unwrap(getattr(call, "__func__", call))
    is_of_class, is_python = isinstance(code, type), inspect.isfunction(function)
    if is_of_class and (call is nn.Module.forward or (method is None and not is_python)):
        raise InputError(f"{code.__name__} has no forward method to trace.")
    if not callable(call):
        raise InputError(f"Name a function or a module class, not this {type(call).__name__}.")
    if inspect.isgeneratorfunction(call) or inspect.iscoroutinefunction(call):
        raise InputError(
            f"A call of {call.__name__} runs none of its code, since it is a generator or async. "
            "Trace a function that runs it to its end."
        )
    takes_self = is_of_class and inspect.isfunction(inspect.getattr_static(code, name or ""))
    parameters = parameters_of(call)[takes_self:]
    if is_module and is_python and inspect.getfullargspec(function).varargs:
        if all(parameter.kind == Parameter.KEYWORD_ONLY for parameter in parameters):
            return [Parameter("x", Parameter.POSITIONAL_ONLY), *parameters]  # forward(self, *args)
    return parameters


def _construct(cls: Callable[..., Any], arguments: Arguments, passed_on: Sequence[str] = ()) -> Any:
    """What a constructor must pass on through its `**kwargs` shows only once it is missed."""
    parameters = parameters_of(cls) + [Parameter(n, Parameter.KEYWORD_ONLY) for n in passed_on]
    positional, keywords = as_call(parameters, arguments.values(cls, parameters, builds=True))
    try:
        with _limited_weights():
            return cls(*positional, **keywords)
    except TypeError as error:
        missed = re.findall(r"'(\w+)'", str(error).partition("() missing ")[2])
        is_new = missed and not {parameter.name for parameter in parameters} & {*missed}
        if not (is_new and inspect.getfullargspec(cls).varkw):
            raise
    return _construct(cls, arguments, [*passed_on, *missed])


@contextmanager
def _limited_weights() -> Iterator[None]:
    """Stop a constructor whose defaults are a full-size model before it fills the memory."""
    elements = weights = 0

    def count(module: nn.Module, name: str, weight: nn.Parameter) -> None:
        nonlocal elements, weights
        elements += 0 if weight.is_meta or nn.parameter.is_lazy(weight) else weight.numel()
        weights += 1
        if elements > tensors.MAX_ELEMENTS:
            raise _TooManyWeightsError(
                f"This model has more weights than the limit of {tensors.MAX_ELEMENTS:,}. "
                "Choose smaller sizes, or add --meta."
            )
        if weights > MAX_WEIGHT_TENSORS:
            raise InputError(
                f"This model has more weight tensors than the limit of {MAX_WEIGHT_TENSORS:,}. "
                "Choose fewer layers."
            )

    with register_module_parameter_registration_hook(count):
        yield


def _source_notes(code: Any) -> Iterator[str]:
    if not isinstance(code, nn.Module):
        return
    if type(code).__module__.startswith("torch."):
        yield f"{type(code).__name__} is torch's own, and torch's code is not shown."
    dtypes = {dtype_name(w.dtype) for w in code.parameters() if w.is_floating_point()}
    if len(dtypes) > 1:
        yield f"Its weights are {' and '.join(sorted(dtypes))}. --dtype gives them all one."

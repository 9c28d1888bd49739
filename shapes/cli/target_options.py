"""The one way to name a target and its inputs, for every command that takes code."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import typer

from shapes.targets.request import Request, read_arguments, read_input, read_sizes

Command = Callable[..., None]

TARGET_HELP = (
    "FILE.py:NAME, package.module:NAME, hf:MODEL_ID, a folder with a config.json, "
    "or a built-in: mlp, mha, gqa, gqa:einsum."
)
TargetName = Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)]


def option(flag: str, metavar: str, meaning: str, check: Callable[[Any], Any] | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=meaning, show_default=False, callback=check)


Sizes = Annotated[list[str] | None, option("--size", "NAME=N", "The size of an axis. Repeatable.")]


def _request(
    sizes: Sizes = None,
    inputs: Annotated[
        list[str] | None,
        option("--input", "NAME=AXES", "A tensor. AXES may start with int:, bool: or ~bool:."),
    ] = None,
    arguments: Annotated[
        list[str] | None,
        option("--arg", "NAME=VALUE", "Any other argument, of the call or the constructor."),
    ] = None,
    dtype: Annotated[
        Literal["float64", "float32", "float16", "bfloat16"] | None,
        option("--dtype", "DTYPE", "Of weights and inputs: float64, float32, float16, bfloat16."),
    ] = None,
    meta: Annotated[
        bool, typer.Option("--meta", help="Run a file on shapes alone, so that size is free.")
    ] = False,
    attention: Annotated[
        Literal["eager", "sdpa"] | None, typer.Option(help="Hugging Face: eager if left out.")
    ] = None,
    decode: Annotated[
        bool, typer.Option("--decode", help="Hugging Face: one step with a KV cache.")
    ] = False,
) -> Request:
    return Request(
        read_sizes(sizes or ()),
        tuple(map(read_input, inputs or ())),
        read_arguments(arguments or ()),
        meta,
        attention,
        decode,
        dtype,
    )


def with_target_options(*, real_values: bool = False) -> Callable[[Command], Command]:
    """Give a command these options in place of its parameter `request`, which gets their values.

    A command that looks at values has no --meta and no --decode.
    """
    shared = dict(inspect.signature(_request).parameters)
    if real_values:
        del shared["meta"], shared["decode"]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_request(**given: Any) -> None:
            request = _request(**{name: given.pop(name) for name in shared})
            command(request=replace(request, real_values=real_values), **given)

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for parameter in (shared.values() if own.name == "request" else (own,))
        ]
        with_request.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_request.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_request

    return decorate

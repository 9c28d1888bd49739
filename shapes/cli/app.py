"""The `shapes` command: its subcommands, and how failures reach the user."""

import gc
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from shapes.cli.streams import notify, prepare_streams
from shapes.common.errors import InputError
from shapes.common.garbage import torch_left_uncollected

# Each command is the function of its name in the module of its name, or else that module's `app`.
_SECTIONS = {
    "Start here": ("tour",),
    "Learn": ("compare", "mistakes", "train", "sample"),
    "Practise": ("kata", "drill", "interview"),
    "Read or debug your own code": ("run", "trace", "probe", "diff", "cost", "annotate"),
}
_COMMANDS = sorted(name for names in _SECTIONS.values() for name in names)


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        longest = max(map(len, self.commands))
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                firsts = [(self.commands[name].help or "").split("\n\n")[0] for name in names]
                formatter.write_dl(
                    list(zip([n.ljust(longest) for n in names], firsts, strict=True))
                )


def _app_with(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_Grouped,
        callback=_options,
        help="Learn the tensor shapes of transformer code.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = import_module(f"shapes.cli.{name}")
        if function := getattr(module, name, None):
            app.command(context_settings=getattr(module, "SETTINGS", None))(function)
        else:
            app.add_typer(module.app, name=name)
    return app


def _needed_for(arguments: list[str]) -> list[str]:
    """Loading every command is a good part of the wait for one."""
    if arguments and arguments[0] in _COMMANDS:
        return arguments[:1]
    return [] if arguments == ["--version"] else _COMMANDS


def _ready_to_run(arguments: list[str]) -> Callable[[], object]:
    """Typer's parser imports pydantic, which the short commands that are typed most go without."""
    has_option = any(word.startswith("-") for word in arguments)
    match [] if has_option else arguments:
        case ["kata", "list"]:
            return import_module("shapes.cli.kata").list_kata
        case ["kata", "next"]:
            return import_module("shapes.cli.kata").next_kata
        case ["kata", "hint" | "solution" as name, *words] if len(words) <= 1:
            return partial(getattr(import_module("shapes.cli.kata"), name), *words)
        case ["interview", *words] if len(words) <= 1:
            return partial(import_module("shapes.cli.interview").interview, *words)
    return partial(_app_with(_needed_for(arguments)), prog_name="shapes")


def __getattr__(name: str) -> typer.Typer:
    """`app` has every command, for the tests and the manual."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _app_with(_COMMANDS)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"shapes {version('transformer-shapes')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    prepare_streams()
    try:
        try:
            command = _ready_to_run(sys.argv[1:])
            gc.freeze()  # what has been imported stays, so no collection need look at it
            gc.enable()
            # `run` leaves it to the user's program to import torch.
            with nullcontext() if sys.argv[1:2] == ["run"] else torch_left_uncollected():
                command()
        except SystemExit as ending:
            # Typer and Rich answer a closed pipe with status 1, which here means a finding.
            if isinstance(ending.__context__, BrokenPipeError):
                raise ending.__context__ from None
            raise
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again on the way out, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _refuse(message: str) -> None:
    notify(f"Error: {message}")
    sys.exit(2)

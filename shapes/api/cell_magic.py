"""The `%%shapes` cell magic."""

import argparse
import ast
import shlex
import shutil
import sys
from typing import Any, NoReturn

from shapes.common.errors import InputError
from shapes.render.trace.html import trace_html
from shapes.render.trace.layout import trace_text
from shapes.render.trace.news import with_news
from shapes.render.trace.outline import Options
from shapes.targets.following import traces_of
from shapes.targets.request import read_sizes
from shapes.tracer.windows import CALLS, Windows


def add_magic(shell: Any) -> None:
    def shapes(line: str, cell: str) -> Any:
        """Run the cell, and show it with a name on every axis.

        %%shapes [NAME="AXES"]... [--size NAME=N] [--only NAME] [--math-only] [--show-sizes]
                 [--backward] [--calls N] [--ignore CHECK]

        NAME="AXES" names the axes of a tensor from an earlier cell, as in x="batch seq d_model".
        """
        from IPython.core.error import UsageError

        try:
            return _trace_cell(shell, _Parser().parse_intermixed_args(_words(line)), cell)
        except InputError as error:
            raise UsageError(str(error)) from None

    shell.register_magic_function(shapes, magic_kind="cell")


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("tensors", nargs="*")
        self.add_argument("--only")
        self.add_argument("--calls", type=int, default=CALLS)
        for flag in ("--size", "--ignore"):
            self.add_argument(flag, action="append", default=[])
        for flag in ("--math-only", "--show-sizes", "--backward"):
            self.add_argument(flag, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. Run %%shapes? to see the options.")


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        raise InputError("A quotation mark after %%shapes is not closed.") from None


def _trace_cell(shell: Any, given: argparse.Namespace, cell: str) -> Any:
    axes = dict(_named_tensor(word, shell.user_ns) for word in given.tensors)
    windows = Windows(given.calls, read_sizes(given.size), given.ignore, given.backward, axes=axes)
    options = Options(given.math_only, given.only, given.show_sizes)
    statements, last = _compiled(shell, cell)
    try:
        with windows.following():
            exec(statements, shell.user_global_ns, shell.user_ns)
            return eval(last, shell.user_global_ns, shell.user_ns) if last else None
    finally:
        if windows.windows:
            _display(windows, options)


def _named_tensor(word: str, namespace: dict[str, Any]) -> tuple[Any, str]:
    name, equals, axes = word.partition("=")
    if not equals:
        raise InputError(f'Name a tensor\'s axes as in x="batch seq d_model", not {word!r}.')
    if not hasattr(namespace.get(name), "shape"):
        raise InputError(f"{name} is not a tensor from an earlier cell.")
    return namespace[name], axes


def _compiled(shell: Any, cell: str) -> tuple[Any, Any]:
    """Its statements, and apart from them a last expression, whose value the cell shows.

    `usercode.execute` would not do: only IPython's compiler knows the `__future__` imports of
    earlier cells. Nor would `run_cell`, which swallows the error that the trace must explain.
    """
    source = shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.execution_count, raw_code=source)
    tree = ast.parse(source, file)
    last, is_shown = None, not source.rstrip().endswith(";")
    if is_shown and tree.body and isinstance(end := tree.body[-1], ast.Expr):
        tree.body.pop()
        last = shell.compile(ast.Expression(end.value), file, "eval")
    return shell.compile(tree, file, "exec"), last


def _display(windows: Windows, options: Options) -> None:
    from IPython.display import display

    traces = traces_of(windows.windows, "cell")
    if not traces:
        print("Nothing was traced: no tensor operation ran.", file=sys.stderr)
    for i, traced in enumerate(with_news(traces, options.only)):
        if i or traced.notes:
            print(traced.title, *traced.notes, sep="\n")
        text = trace_text(traced.recording, options, shutil.get_terminal_size().columns)
        display({"text/plain": text, "text/html": trace_html(traced.recording, options)}, raw=True)

"""The one error that means "the user can fix this", and the wording of any other."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage or input. The command line prints the message alone and exits with 2."""


def error_text(error: BaseException) -> str:
    """`KeyError: 'mask'`."""
    if isinstance(error, SystemExit) and not isinstance(error.code, str):
        return "SystemExit: the code called sys.exit()."
    return f"{type(error).__name__}: {str(error).strip()}".removesuffix(": ")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest known one or else a short list."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    if nearest:
        advice = f" Did you mean {nearest[0]!r}?"
    else:
        advice = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 15 else ""
    return InputError(f"There is no {kind} called {name!r}.{advice}")

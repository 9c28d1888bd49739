"""The files of a Hugging Face model, in a folder or on the Hub."""

import contextlib
import json
import os
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

from shapes.common.errors import InputError
from shapes.common.files import typed_path
from shapes.common.units import format_bytes

INSTALL_EXTRA = 'In a clone of the project, run: pip install ".[hf]"'
MAX_JSON_BYTES = 2**25
MAX_LAYERS = 1024


class ModelFiles:
    """A folder if there is one of that name, and otherwise a repository on the Hub.

    Its errors speak of the model as "it", and are meant to be raised inside `explained`.
    """

    def __init__(self, name_or_folder: str | os.PathLike[str]) -> None:
        self._name = os.fspath(name_or_folder)
        if not self._name:
            raise InputError("Name a model, such as HuggingFaceTB/SmolLM2-135M, or a folder.")
        path = typed_path(self._name)
        self._folder = path if path.is_dir() else None
        if self._folder is None and (
            path.exists() or not isinstance(name_or_folder, str) or _looks_local(self._name)
        ):
            raise InputError(f"Cannot load {self._name}: it is not a folder.")

    def find(self, name: str) -> Path | None:
        if self._folder is None:
            return _download(self._name, name)
        return self._folder / name if (self._folder / name).is_file() else None

    def required(self, name: str) -> Path:
        if (file := self.find(name)) is None:
            raise InputError(f"it has no {name}.")
        return file


@contextlib.contextmanager
def explained(name: str | os.PathLike[str]) -> Iterator[None]:
    """Put the model's name before the cause of a refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot load {name}: {error}") from None


def read_json(file: Path, **options: Any) -> dict[str, Any]:
    """The object in `file`. `options` are those of `json.loads`."""
    if file.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{file.name} is over the limit of {format_bytes(MAX_JSON_BYTES)}.")
    try:
        content = json.loads(file.read_bytes(), **options)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{file.name} does not hold a JSON object.")
    return content


def _looks_local(name: str) -> bool:
    return name.startswith((".", "~")) or Path(name).is_absolute() or len(Path(name).parts) > 2


def _download(repository: str, name: str) -> Path | None:
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise InputError(
            f"it is not a folder, and the Hub needs the hf extra. {INSTALL_EXTRA}"
        ) from None
    try:
        return Path(hf_hub_download(repository, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise InputError("it is gated. Accept its terms on the Hub; run `hf auth login`.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError("there is no such folder, and no such model on the Hub.") from None
    except Exception as error:  # a broken transfer raises whatever the Hub's HTTP library does
        # A mirror's 404 lacks the Hub's own header. Offline, the cache remembers absent files.
        first = error.__cause__ or error
        status = getattr(getattr(first, "response", None), "status_code", None)
        if status == HTTPStatus.NOT_FOUND or _known_absent(repository, name):
            return None
        cause = (str(first).strip() or repr(error)).partition("\n")[0]
        raise InputError(f"it is not a folder, and the Hub did not give {name}: {cause}") from None


def _known_absent(repository: str, name: str) -> bool:
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

    return try_to_load_from_cache(repository, name) is _CACHED_NO_EXIST

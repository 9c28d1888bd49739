"""Tests see none of the caller's settings, and each has an empty home folder of its own."""

import atexit
import gc
import os
import shutil
import signal
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

# Every other variable is removed, so a new one that changes output needs no entry here.
INHERITED = (
    *("SHAPES_*", "PYTEST_*", "COVERAGE_*", "COV_*"),  # meant for the tests
    *("PATH", "TMPDIR", "LD_LIBRARY_PATH", "DYLD_*", "PLAYWRIGHT_*"),  # where programs are
    *("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME"),  # the same, on Windows
    *("DISPLAY", "XAUTHORITY"),  # WebKit has no headless mode
    *("HF_*", "SSL_CERT_*", "*_CA_BUNDLE", "*_PROXY"),  # how to reach the Hub
)
HOME_VARIABLES = ("HOME", "USERPROFILE")
FIXED = {
    "COLUMNS": "80",
    "PYTHONUTF8": "1",
    # Tests run in parallel processes; more threads in each would only fight over the cores.
    "OMP_NUM_THREADS": "1",
    # Or each new home would scan the fonts again.
    "MPLCONFIGDIR": str(Path(__file__).parents[1] / ".cache" / "matplotlib"),
}


def _isolate():
    """At import, since libraries read the environment when the test modules import them."""
    for name in list(os.environ):
        if not any(fnmatchcase(name.upper(), pattern) for pattern in INHERITED):
            del os.environ[name]
    # A shell starts its background jobs deaf to Ctrl-C, and their children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shared_home = tempfile.mkdtemp(prefix="shapes-tests-")
    atexit.register(shutil.rmtree, shared_home, ignore_errors=True)
    os.environ.update(FIXED, **dict.fromkeys(HOME_VARIABLES, shared_home))


_isolate()

from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))  # mktemp lists the folder
    for name in HOME_VARIABLES:
        monkeypatch.setenv(name, str(folder))
    return folder


def pytest_collection():
    """Spare each full collection a walk over the libraries.

    This is before any test module is imported, since a frozen function cannot be given a fix.
    """
    import transformers.modeling_utils  # noqa: F401

    gc.collect()
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--hub", action="store_true", help="also run tests that download from the Hub")

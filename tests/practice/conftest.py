import pkgutil

import pytest

from shapes.common.errors import InputError
from shapes.practice.runner.runner import JobResult


class InProcess:
    """Does the runner's jobs here, which spares each test an import of torch."""

    def run(self, function, file, *arguments, stands=None, report=None):
        try:
            return JobResult(pkgutil.resolve_name(function)(file, *arguments), None, "")
        except InputError as error:
            return JobResult(None, str(error), "")


@pytest.fixture
def runner():
    return InProcess()

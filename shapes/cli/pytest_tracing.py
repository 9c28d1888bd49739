"""What `pytest --shapes` does to each test."""

from collections.abc import Generator
from typing import Any

import pytest

from shapes.common.errors import InputError
from shapes.common.units import plural
from shapes.render.trace.summary import finding_message, finding_text
from shapes.targets.following import findings_in, traces_of
from shapes.targets.programs import without_our_frames
from shapes.tracer.findings import checks_named
from shapes.tracer.windows import Windows

_TRACED, _CUT = "traced", "cut"
_EXTENT = pytest.StashKey[dict[str, bool]]()


class Tracing:
    def __init__(self, ignore: list[str]) -> None:
        try:
            checks_named(ignore)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        self._ignore = ignore
        self._counts = {_TRACED: 0, _CUT: 0}

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        windows = Windows(ignore=self._ignore)
        try:
            with windows.following():
                result = yield
        except Exception as error:
            error.__traceback__ = without_our_frames(error.__traceback__)
            # The test's own failure stands, and a mistake on the way may be its cause.
            for finding in findings_in(traces_of(windows.windows, item.name)):
                if finding.severity != "error":  # which is on the exception already
                    item.add_report_section("call", "shapes", finding_message(finding))
            raise
        finally:
            # On the item, since under xdist only its report reaches the process that sums up.
            item.stash[_EXTENT] = {
                _TRACED: any(window.recorder.ops for window in windows.windows),
                _CUT: any(window.was_cut for window in windows.windows),
            }
        if findings := findings_in(traces_of(windows.windows, item.name)):
            pytest.fail("\n\n".join(map(finding_text, findings)), pytrace=False)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call":
            report.shapes = item.stash.get(_EXTENT, {})
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for what, is_so in getattr(report, "shapes", {}).items():
            self._counts[what] += is_so

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        traced, cut = self._counts[_TRACED], self._counts[_CUT]
        in_part = f", {cut} of them only up to the limit on ops" if cut else ""
        terminalreporter.write_line(
            f"shapes traced tensor ops in {plural(traced, 'test')}{in_part}."
        )

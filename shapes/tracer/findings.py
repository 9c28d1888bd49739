"""From the checks' complaints to findings: one for each mistake, in words, unless silenced."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from shapes.common.errors import error_text, unknown_name
from shapes.common.frames import raised_at
from shapes.common.source import Location, line_at, quoted_line
from shapes.tracer.checks.table import CHECKS, Check, Complaint, NamedRun
from shapes.tracer.explain.failure import Explanation
from shapes.tracer.graph import Op, Value
from shapes.tracer.results import Finding

_SILENCER = re.compile(r"#\s*shapes:\s*ignore(?:\[([^\]]*)\])?", re.IGNORECASE)
_CHANGE_THE_SHAPE = ("bare-squeeze", "outer-product", "view-cuts-axes", "missing-keepdim")


@dataclass
class _Mistake:
    check: Check
    complaint: Complaint
    locations: list[Location]
    spoiled: set[Value] = field(default_factory=set)  # everything computed from it


def checks_named(ignore: str | Iterable[str], others: Iterable[str] = ()) -> frozenset[str]:
    """The words of `ignore`: names of checks, of `others`, or "warnings" for all of those."""
    texts = [ignore] if isinstance(ignore, str) or not isinstance(ignore, Iterable) else ignore
    words = [word for text in texts for word in _words(str(text))]
    known = [*CHECKS, *others, "warnings"]
    for word in words:
        if word not in known:
            raise unknown_name("check that can be ignored", word, known)
    return frozenset(words)


def _words(text: str) -> list[str]:
    return text.lower().replace("_", "-").replace(",", " ").split()


def collect(
    run: NamedRun, error: Explanation | None, ignore: frozenset[str]
) -> tuple[tuple[Finding, ...], int]:
    """The run's findings, and how many more were ignored."""
    mistakes = _distinct(run)
    kept = [mistake for mistake in mistakes if not _is_ignored(mistake, ignore)]
    ignored = len(mistakes) - len(kept)
    return _findings(kept, error), ignored


def _findings(mistakes: list[_Mistake], error: Explanation | None) -> tuple[Finding, ...]:
    """If the run ended in an explained error, the last finding tells of it."""
    if error is None:
        return tuple(map(_finding, mistakes))
    causes = [
        mistake
        for mistake in mistakes
        if mistake.check.name in _CHANGE_THE_SHAPE
        and error.is_about_shape
        and not mistake.spoiled.isdisjoint(error.operands)
    ]
    message = _message(error.what, error.locations, error.shown, error.advice)
    last = Finding(error.check, "error", message, error.locations)
    if causes:
        mistakes.remove(causes[0])
        cause = _finding(causes[0])
        locations = dict.fromkeys((cause.locations[0], *error.locations, *cause.locations))
        later = _message(f"That led to an error. {error.what}", error.locations, error.shown, "")
        last = Finding(cause.check, "error", f"{cause.message}\n{later}", tuple(locations))
    return (*map(_finding, mistakes), last)


def _distinct(run: NamedRun) -> list[_Mistake]:
    """The first complaint of each mistake, without its repeats and its consequences."""
    complaints = [
        (check, complaint) for check in CHECKS.values() for complaint in _complaints(check, run)
    ]
    complaints.sort(key=lambda item: (item[1].at.index, item[0].priority))
    mistakes: list[_Mistake] = []
    for check, complaint in complaints:
        cited = [op.site.location for op in (*complaint.blame, complaint.at) if op is not None]
        for earlier in mistakes:
            if earlier.check is check and cited[0] in earlier.locations:
                break
            if _is_same_slip(earlier, check, complaint):
                earlier.locations += cited
                _spoil(earlier, complaint, run.ops)
                break
            if _follows_from(earlier, check, complaint):
                break
        else:
            mistakes.append(_Mistake(check, complaint, cited))
            _spoil(mistakes[-1], complaint, run.ops)
    return mistakes


def _complaints(check: Check, run: NamedRun) -> list[Complaint]:
    try:
        return list(check.find(run))
    except Exception as error:  # code that one check did not foresee must not cost the whole trace
        warnings.warn(f"shapes could not run its check {check.name}: {error!r}", stacklevel=1)
        return []


def _is_same_slip(earlier: _Mistake, check: Check, complaint: Complaint) -> bool:
    """As when q, k and v are split the same wrong way on three lines."""
    same_call = earlier.complaint.at.site.call is complaint.at.site.call
    return earlier.check is check and same_call and earlier.complaint.what == complaint.what


def _follows_from(earlier: _Mistake, check: Check, complaint: Complaint) -> bool:
    if earlier.complaint.at is complaint.at:
        return True
    can_cause = check.name in earlier.check.causes or (
        earlier.check.about_layout and check.about_layout
    )
    return can_cause and not earlier.spoiled.isdisjoint(complaint.at.inputs)


def _spoil(mistake: _Mistake, complaint: Complaint, ops: Sequence[Op]) -> None:
    first = next((op for op in complaint.blame if op is not None), complaint.at)
    spoiled = mistake.spoiled
    spoiled.update(first.outputs + complaint.at.outputs)
    for op in ops[min(first.index, complaint.at.index) :]:
        if not spoiled.isdisjoint(op.inputs):
            spoiled.update(op.outputs)


def _is_ignored(mistake: _Mistake, ignore: frozenset[str]) -> bool:
    if mistake.check.name in ignore or f"{mistake.complaint.severity}s" in ignore:
        return True
    for location in mistake.locations:
        if comment := _SILENCER.search(line_at(*location)):
            if not comment[1] or mistake.check.name in _words(comment[1]):
                return True
    return False


def unexplained(error: BaseException) -> Finding:
    """The finding for an error of which the tracer has nothing more to say."""
    locations = raised_at(error)[:1]
    return Finding("raised", "error", _message(error_text(error), locations, (), ""), locations)


def _finding(mistake: _Mistake) -> Finding:
    complaint, locations = mistake.complaint, tuple(dict.fromkeys(mistake.locations))
    message = _message(complaint.what, locations, complaint.shown, complaint.advice)
    return Finding(mistake.check.name, complaint.severity, message, locations)


def _message(
    what: str, locations: Sequence[Location], shown: Sequence[tuple[str, str]], advice: str
) -> str:
    lines = [what]
    for file, line in locations[:4]:
        lines.append(f"  {quoted_line(file, line)}".rstrip())
    width = max((len(caption) for caption, _ in shown), default=0)
    lines += [f"    {caption:{width}}  {axes}" for caption, axes in shown]
    return "\n".join([*lines, advice]).rstrip()

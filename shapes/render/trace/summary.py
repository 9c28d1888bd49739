"""The sentences under a trace: what it counted, and how much of the run it understood."""

from shapes.common.units import format_bytes, format_flops, plural
from shapes.render.console import printable
from shapes.render.trace.outline import Outline
from shapes.tracer.results import Finding, Recording

NOTHING_TRACKED = "Nothing was tracked: no tensor operation ran."
GUESS_KEY = "A ? after an axis marks a guess from its size. trace.why() or --why says more."


def count_sentence(outline: Outline) -> str:
    lines, hiding = outline.lines, outline.math_lines_that_copy
    counts = {kind: f"{lines[kind]:,} {kind}" for kind in ("math", "view", "copy") if lines[kind]}
    if hiding:
        counts["math"] += f" ({hiding:,} of them with a copy)"
    copied = format_bytes(outline.bytes_copied) if outline.bytes_copied else "nothing"
    flops = f" and {format_flops(outline.flops)}" if outline.flops else ""
    if outline.backward_flops:
        flops += f", {format_flops(outline.backward_flops)} of them in the backward pass"
    sentence = f"{plural(lines.total(), 'line')}: {', '.join(counts.values())}."
    but = ' Copies inside kernels marked "may copy" are not counted.' * outline.may_copy_more
    return f"{sentence} In all, {copied} copied{flops}.{but}"


def coverage_sentences(recording: Recording) -> list[str]:
    """Whether there are findings, never without how much was looked at."""
    coverage, found = recording.coverage, len(recording.findings)
    if not coverage.ops and not found:
        return [NOTHING_TRACKED]
    findings = plural(found, "finding") if found else "No findings"
    findings += f" ({recording.ignored} ignored)" if recording.ignored else ""
    if not coverage.ops:
        return [f"{findings}, before any tensor operation ran."]
    named = f", with {coverage.named_axes:,} of {plural(coverage.axes, 'axis', 'axes')} named"
    sentences = [f"{findings} in {plural(coverage.ops, 'op')}{named if coverage.axes else ''}."]
    if numbers := coverage.axes - coverage.named_axes - coverage.unknown_axes:
        sentences[0] += (
            f" {numbers:,} {'is a bare number' if numbers == 1 else 'are bare numbers'}."
        )
    if coverage.axes and not recording.sizes:
        sentences.append(
            "No names were given, or found in the code. Pass some with --size NAME=N, "
            'or as in shapes.trace({x: "batch seq d_model"}).'
        )
    if coverage.ops_without_rule:
        sentences.append(
            f"No rule for {', '.join(coverage.ops_without_rule)}: those results have ? axes, "
            "and no FLOPs are counted for them."
        )
    if coverage.stopped_at_limit:
        sentences.append(
            "The limit on ops was reached: the rest of the run is neither shown nor checked. "
            "Trace one step instead of the whole loop."
        )
    return sentences


def sizes_sentence(recording: Recording) -> str:
    return " ".join([f"{name}={size}" for name, size in recording.sizes.items()])


def legend_sentences(recording: Recording) -> list[str]:
    return [f"{name} = {meaning}" for name, meaning in recording.legend.items()]


def finding_title(finding: Finding) -> str:
    return ": ".join(dict.fromkeys((finding.severity, finding.check)))


def finding_message(finding: Finding) -> str:
    """An exception's text may hold anything, escape codes for the terminal included."""
    return "\n".join(map(printable, finding.message.splitlines()))


def finding_text(finding: Finding) -> str:
    return f"{finding_title(finding)}\n{finding_message(finding)}"


def findings_text(recording: Recording) -> str:
    """The findings and the coverage, without the source."""
    findings = map(finding_text, recording.findings)
    return "\n\n".join([*findings, "\n".join(coverage_sentences(recording))])

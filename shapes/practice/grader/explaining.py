"""Putting a failure into words: its smallest example, its cause where known, and its lines."""

from dataclasses import replace
from typing import Any

import torch

from shapes.common.source import Location
from shapes.experiments.cases import Case, shrink
from shapes.experiments.runs import Function, attempt
from shapes.practice.catalogue import WrongAnswer
from shapes.practice.grader.example import describe
from shapes.practice.grader.judging import Trial, try_case
from shapes.practice.grader.leaks import leak_in
from shapes.practice.grader.lines import cite, is_answers
from shapes.practice.grader.locating import Effort, Located, locate_failure
from shapes.practice.grader.matching import match_breach, match_mix_up, match_trials
from shapes.practice.grader.modules.answer import ModuleAnswer, built_anew
from shapes.practice.grader.modules.flaws import another_form, in_own_names, left_out, reading
from shapes.practice.grader.rules import Breach
from shapes.practice.grader.running import is_brief
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.tracing import own_findings, trace_case
from shapes.practice.grader.verdict import Announce, Citation, Difference, Verdict, sizes_text
from shapes.tracer.results import Finding

MAX_FINDINGS = 2


def explain_trials(
    spec: Spec, function: Function, trials: list[Trial], effort: Effort, announce: Announce | None
) -> Verdict:
    first = next(trial for trial in trials if trial.mismatch)
    assert first.mismatch is not None
    if first.mismatch.failure == "unfinished":
        return Verdict(spec.name, "unfinished", first.mismatch.symptom)
    shown = _smallest(spec, function, first)
    fails_at_size_one = set(shown.case.sizes.values()) == {1}
    if fails_at_size_one:
        shown = _with_every_axis(spec, function, first)
    assert shown.mismatch is not None
    # Lines are found on the first failing input, whose distinct sizes hide less than small ones.
    # An answer that loops may take too many steps there.
    trial = first if is_brief(spec, function, first.case) else shown
    symptom = _with_part_named(spec, _symptom(trial, shown)) + _condition(spec, function, shown)
    values = list(shown.case.build(spec.inputs).values())
    module = _class_that_builds(function, values)
    symptom = in_own_names(symptom, module, values) if module else symptom
    if announce:
        announce(Verdict(spec.name, shown.mismatch.failure, symptom))
    known = match_trials(spec, function, trials)
    traced = trace_case(spec, function, trial.case)
    findings = own_findings(spec, trial.case, traced)
    with built_anew(function):
        located = locate_failure(spec, function, trial, known, effort)
    cause = known.diagnosis if known else first.mismatch.cause
    cause = cause or match_mix_up(spec, function, trials, located.fix)
    example = describe(spec, shown.case, shown.mismatch, traced.result_axes)
    verdict = Verdict(
        kata=spec.name,
        failure=shown.mismatch.failure,
        symptom=symptom,
        cause=cause or located.cause,
        trap=_trap(spec, known),
        citations=located.citations,
        difference=None if known or spec.observe else _difference(located),
        leak=leak_in(spec, function) if not known and first.mismatch.failure == "values" else None,
        fix=located.fix,
        example=replace(example, fails_at_size_one=fails_at_size_one),
        findings=_findings_on_cited_lines(findings, located.citations),
    )
    return _for_a_class(verdict, module, values) if module else verdict


def explain_breach(spec: Spec, breach: Breach) -> Verdict:
    known = match_breach(spec, breach)
    return Verdict(
        kata=spec.name,
        failure="rule",
        symptom=breach.message,
        cause=known.diagnosis if known else None,
        trap=_trap(spec, known),
        citations=cite(zip(breach.lines, [breach.note, "called from here"], strict=False)),
        example=describe(spec, breach.case) if breach.case else None,
    )


def _difference(located: Located) -> Difference | None:
    """What the runs showed of a step before the result, which the symptom already describes."""
    parting, fix = located.parting, located.fix
    cited = [Location(each.file, each.line) for each in located.citations]
    if not parting.is_at_result and parting.at not in (cited[:1] if fix else cited):
        return None  # it would point to one more line, and probably a right one
    if not (parting.how and parting.at and is_answers(parting.at.file)):
        return None
    sentences = " ".join(filter(None, [parting.subject, *parting.how]))
    at = None if parting.is_at_result else parting.at
    return Difference(at, sentences, parting.order, parting.picture, parting.is_inside_line)


def _class_that_builds(function: Function, values: list[Any]) -> ModuleAnswer | None:
    if isinstance(function, ModuleAnswer) and attempt(lambda: function.cast(values))[1] is None:
        return function
    return None


def _for_a_class(verdict: Verdict, answer: ModuleAnswer, values: list[Any]) -> Verdict:
    cause = verdict.cause or left_out(answer.cast(values))
    doubts = [
        another_form(answer, values) if verdict.failure == "values" else None,
        None if verdict.fix else reading(answer, values),
    ]
    return replace(
        verdict,
        cause=cause and in_own_names(cause, answer, values),
        guess=None if answer.is_certain else " ".join(filter(None, doubts)) or None,
    )


def _smallest(spec: Spec, function: Function, first: Trial) -> Trial:
    tried = {first.case: first}

    def still_fails(case: Case) -> bool:
        tried[case] = try_case(spec, function, case, backward=first.backward)
        return tried[case].fails_like(first)

    return tried[shrink(first.case, spec.inputs, still_fails)]


def _with_every_axis(spec: Spec, function: Function, first: Trial) -> Trial:
    """The failure on small sizes above 1, since an input of single numbers shows no layout."""
    case = first.case.at_most(2)
    if _is_about_sizes(first) or not case.suits(spec.inputs):
        return first
    trial = try_case(spec, function, case, backward=first.backward)
    return trial if trial.fails_like(first) else first


def _symptom(located: Trial, shown: Trial) -> str:
    """Sizes in a message tell which axis is which only where they are distinct."""
    assert located.mismatch is not None and shown.mismatch is not None
    symptom = located.mismatch.symptom
    if symptom == shown.mismatch.symptom or not _is_about_sizes(located):
        return shown.mismatch.symptom
    return f"{symptom}\nThe sizes were {sizes_text(located.case.sizes)}."


def _with_part_named(spec: Spec, symptom: str) -> str:
    for index, name in enumerate(spec.checks.parts.split()):
        if symptom.startswith(place := f"result[{index}] "):
            return f"{place}({name}) {symptom.removeprefix(place)}"
    return symptom


def _condition(spec: Spec, function: Function, shown: Trial) -> str:
    """A further line, if only the dtype or the layout of the input makes it fail."""
    plainer = {
        shown.case.but(dtype=torch.float32): "In float32 it is right at these sizes.",
        shown.case.but(strided=False): "On contiguous tensors it is right at these sizes.",
    }
    plainer.pop(shown.case, None)
    for case, sentence in plainer.items():
        if not try_case(spec, function, case, backward=shown.backward).mismatch:
            return f"\n{sentence}"
    return ""


def _is_about_sizes(trial: Trial) -> bool:
    return trial.mismatch is not None and trial.mismatch.failure in ("error", "shape")


def _findings_on_cited_lines(
    findings: tuple[Finding, ...], citations: tuple[Citation, ...]
) -> tuple[Finding, ...]:
    """Explained errors, and the mistakes that the tracer puts on one of the likeliest lines."""
    likeliest = {(citation.file, citation.line) for citation in citations[:2]}
    kept = [f for f in findings if f.severity == "error" or likeliest & set(f.locations[:1])]
    return tuple(kept[:MAX_FINDINGS])


def _trap(spec: Spec, known: WrongAnswer | None) -> str | None:
    return f"{spec.name}/{known.id}" if known else None

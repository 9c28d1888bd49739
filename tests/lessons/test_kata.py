"""The proof of each kata. Run one with `pytest tests/lessons -k NAME`."""

import doctest
import inspect
import random

import pytest
import torch

from shapes.common.usercode import run_source
from shapes.practice.catalogue import kata_folders, read_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.judging import try_case, try_cases
from shapes.practice.grader.running import run_own
from shapes.practice.grader.spec import define, load_spec
from tests.practice.grader.helpers import PATIENT


@pytest.fixture(params=kata_folders(), ids=lambda folder: folder.name)
def kata(request):
    return read_kata(request.param)


def test_the_folder_is_complete(kata):
    assert len(kata.hints) == 3
    assert kata.reason and kata.trap and kata.summary.endswith(".")
    assert max(map(len, kata.statement.splitlines())) <= 79
    assert len({wrong.id for wrong in kata.wrong_answers}) == len(kata.wrong_answers) >= 3
    assert bool(load_spec(kata).checks.rules) <= ("Rule" in kata.statement), "state the rules"


def test_the_statement_warns_of_the_dtypes_and_layouts_that_are_tried(kata):
    spec = load_spec(kata)
    given = (value for case in spec.cases for value in case.build(spec.checks.inputs).values())
    tensors = [value for value in given if isinstance(value, torch.Tensor)]
    assert any(each.dtype == torch.float64 for each in tensors) == ("float64" in kata.statement)
    assert any(not each.is_contiguous() for each in tensors) == ("contiguous" in kata.statement)


def signatures(answer):
    parts = [answer, answer.forward] if isinstance(answer, type) else [answer]
    return [inspect.signature(part) for part in parts]


def test_the_starter_has_the_signature_and_fails(kata):
    starter, spec = define(kata, kata.starter, "starter"), load_spec(kata)
    assert str(signatures(starter)) == str(signatures(define(kata, kata.solution, "solution")))
    names = [name for each in signatures(starter) for name in each.parameters if name != "self"]
    given = list(spec.cases[0].build(spec.checks.inputs))
    if spec.checks.layers and spec.checks.observe:  # which takes the rest in place of forward
        names = list(signatures(starter)[0].parameters)
        given = given[: len(names)]
    assert names == given
    assert not grade(kata, starter).passed


def test_the_worked_example_is_true(kata):
    names = run_source(kata.starter, "starter")
    names[kata.answer_name] = define(kata, kata.solution, "solution")
    example = doctest.DocTestParser().get_doctest(kata.statement, names, kata.name, None, 0)
    assert any(step.want for step in example.examples), "the example must show a result"
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0


def test_the_solution_and_every_right_answer_pass(kata):
    for source in (kata.solution, *(answer.source for answer in kata.right_answers)):
        verdict = grade(kata, define(kata, source, "answer"))
        assert verdict.passed, (source, verdict.symptom)


def test_the_solution_agrees_with_the_independent_reference(kata):
    spec = load_spec(kata)
    # A failing input is shrunk, so the kata has to hold at any small sizes that it accepts.
    choose, usual = random.Random(0), spec.cases[0]
    small = [usual.but(**{name: choose.randint(1, 3) for name in usual.sizes}) for _ in range(12)]
    trials = try_cases(spec, spec.checks.reference) + [
        try_case(spec, spec.checks.reference, case) for case in small if case.suits(spec.inputs)
    ]
    assert [(trial.case, trial.mismatch.symptom) for trial in trials if trial.mismatch] == []


def test_the_items_of_a_tuple_are_named(kata):
    spec = load_spec(kata)
    result = run_own(spec, spec.solution, spec.cases[0]).result
    assert len(spec.checks.parts.split()) == (len(result) if type(result) is tuple else 0)


def test_the_default_sizes_are_distinct(kata):
    usual = load_spec(kata).cases[0]
    assert usual.dtype == torch.float32
    assert len(set(usual.sizes.values()) - {1}) == len(usual.sizes)


def test_each_wrong_answer_gets_its_own_diagnosis(kata):
    for wrong in kata.wrong_answers:
        assert wrong.faulty_lines, f"{wrong.id}: mark a line with '# fault'"
        verdict = grade(kata, define(kata, wrong.source, "answer"), PATIENT)
        assert not verdict.passed, wrong.id
        assert verdict.trap == f"{kata.name}/{wrong.id}", (wrong.id, verdict.symptom)
        assert verdict.cause == wrong.diagnosis
        cited = [at.line for at in verdict.locations[:2]]
        assert set(cited) & set(wrong.faulty_lines), (wrong.id, verdict.citations)

"""Every solution has shape comments, and `shapes annotate --check` passes them on every case."""

import pytest

from shapes.comments.checking import check_comments, known_names
from shapes.comments.notation import names_in
from shapes.comments.observing import Observer, _Watcher
from shapes.common.frames import code_of
from shapes.common.source import source_of
from shapes.practice.catalogue import find_kata, kata_names
from shapes.practice.grader.running import axes_by_position, traceable
from shapes.practice.grader.spec import as_function, define, load_spec
from shapes.tracer.recorder import Recorder


@pytest.fixture(autouse=True)
def arrays_are_tensors(monkeypatch):
    """A solution in NumPy is traced on torch's imitation of it, whose arrays wrap tensors."""
    value = _Watcher._value
    monkeypatch.setattr(
        _Watcher, "_value", lambda own, held: value(own, getattr(held, "tensor", held))
    )


def stale_comments(kata, text):
    spec, answer = load_spec(kata), define(kata, text, "commented")
    file = code_of(answer).co_filename
    observer = Observer(lambda each: each == file)
    for case in {case.settings: case for case in reversed(spec.cases)}.values():
        (call,), arguments = traceable(spec, case, as_function(spec.checks, answer))
        values = list(arguments.values())
        axes = {values[i]: axes for i, axes in axes_by_position(spec, arguments).items()}
        with Recorder(axes, case.sizes) as recorder, observer.beside(recorder):
            call(*values)
    checked, source = check_comments(observer.runs), source_of(file)
    reached = {at.line for at in (*checked.true, *(each.location for each in checked.stale))}
    comments = {line: each.text for line, each in source.comments.items() if source.code(line)}
    assert reached >= comments.keys() != set()
    # The command lets authors choose their names. A solution keeps to those of its run.
    known = set().union(*(known_names(run, run.calls) for run in observer.runs))
    assert set(names_in(" ".join(comments.values()))) <= known
    return checked.stale


@pytest.mark.parametrize("name", kata_names())
def test_the_shape_comments_of_a_solution_are_true(name):
    kata = find_kata(name)
    assert stale_comments(kata, kata.solution) == []


@pytest.mark.parametrize(
    ("right", "mistaken"),
    [
        ("# batch seq n_heads d_head", "# batch n_heads seq d_head"),
        ("# batch n_heads seq d_head", "# batch n_heads seq"),
        ("# batch*n_heads seq d_head", "# n_heads*batch seq d_head"),
    ],
)
def test_a_wrong_comment_is_caught(right, mistaken):
    kata = find_kata("fold_for_bmm")
    assert right in kata.solution
    assert stale_comments(kata, kata.solution.replace(right, mistaken))

import re
import textwrap
from dataclasses import replace

from shapes.experiments.fixes import Budget
from shapes.practice.catalogue import find_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.locating import QUICK
from shapes.practice.grader.spec import define

# With no search for a fix, which is slow, and with time enough on a busy machine.
PATIENT = replace(QUICK, seconds=2, suspects=0)
FIXING = replace(QUICK, seconds=60, suspects=8, budget=Budget(tries=600, seconds=120))


def grade_body(name, body, effort=PATIENT):
    """The verdict on the kata's own signature with this body."""
    kata = find_kata(name)
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    source = kata.starter.replace("    raise NotImplementedError", lines)
    return grade(kata, define(kata, source, "answer"), effort)


def grade_edit(name, old, new, effort=PATIENT):
    """The verdict on the solution with one piece of text replaced."""
    kata = find_kata(name)
    bare = re.sub(r"  # .*", "", kata.solution)
    assert bare.count(old) == 1
    return grade(kata, define(kata, bare.replace(old, new), "answer"), effort)


def cited(verdict):
    return [citation.source.partition("  #")[0] for citation in verdict.citations]

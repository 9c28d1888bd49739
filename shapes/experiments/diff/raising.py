"""When my code raises: what the error means, and where its operands went astray."""

from contextlib import suppress
from typing import cast

from torch import Tensor

from shapes.common.errors import error_text
from shapes.common.frames import raised_at
from shapes.experiments.diff.citing import Citer, distinct
from shapes.experiments.diff.grafting import Grafter
from shapes.experiments.diff.recording import Recorded
from shapes.experiments.diff.results import Parting, Suspect
from shapes.experiments.diff.survey import Survey
from shapes.experiments.diff.suspects import Suspects
from shapes.experiments.diff.tape import Node, ReplayError
from shapes.tracer.explain.failure import find_failure
from shapes.tracer.graph import Value


def explain_error(mine: Recorded, references: list[Recorded], deadline: float) -> Parting:
    assert mine.error is not None
    stack = raised_at(mine.error)
    raised = [Suspect(line, "the error is raised here") for line in stack[:1]]
    callers = [Suspect(line, "the call that raised") for line in stack[1:]]
    findings = mine.recorder.recording().findings
    explained = findings[-1] if findings and findings[-1].severity == "error" else None
    cited = [
        Suspect(line, "the explanation cites this")
        for line in (explained.locations if explained else ())
    ]
    causes = cited[:1] if cited and stack and cited[0].location != stack[0] else []
    strays: list[Suspect] = []
    with suppress(ReplayError):
        if operands := _operands(mine):
            survey = Survey(
                operands, [list(each.tape.outputs.values()) for each in references], 1e-5
            )
            steps = Suspects(Grafter(survey, deadline)).before_failure(
                [n for n in operands if n in survey.mine.values]
            )
            strays = Citer(mine.tape, survey.vouched).lines(steps)
    suspects = distinct([*causes, *strays[:1], *raised, *strays, *cited, *callers])
    error = explained.message if explained else error_text(mine.error)
    return Parting(tuple(suspects), at=stack[0] if stack else None, error=error, pattern="shape")


def _operands(mine: Recorded) -> list[Node]:
    assert mine.error is not None
    found: list[Node | None] = []

    def value_of(tensor: Tensor) -> Value:
        value = mine.recorder.value(tensor)
        found.append(mine.taper.node(value, tensor) if value else None)
        return cast(Value, value)  # None for a tensor that no step has met, which is dropped below

    failure = find_failure(mine.error, mine.recorder.ops, None, value_of)
    found += [mine.taper.node(value) for value in (failure.values if failure else ()) if value]
    return list(dict.fromkeys(filter(None, found)))

"""Marking a sheet against what the tracer finds when the passage runs."""

import importlib.util
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from shapes.common.usercode import run_source
from shapes.practice.drills.question import Unreadable
from shapes.practice.drills.typed.shapes import (
    ADVICE,
    axis_sizes,
    is_reordered,
    shape_marker,
    split_axes,
)
from shapes.practice.interview.given import Passage
from shapes.practice.interview.reading.advice import Practice, for_joined, for_wrong_sizes
from shapes.practice.interview.reading.parts import Written, written_answers
from shapes.practice.interview.results import Judgement, Mistake
from shapes.tracer.annotations import annotated_axes
from shapes.tracer.recorder import Recorder
from shapes.tracer.results import Output, Step

# Answers are compared by size, so within a passage no two names may share a factor: two products
# are then equal only if they mean the same. A name that a signature defines as a product, as in
# n_kv_heads*group=n_heads, takes that size instead.
SIZES = {
    **{"batch": 5, "seq": 7, "past": 12, "q_seq": 17, "kv_seq": 19, "n_windows": 3, "window": 13},
    **{"n_heads": 11, "n_kv_heads": 11, "group": 13},
    **{"d_head": 2 * 23, "d_model": 29, "d_latent": 31, "d_value": 37},
}
YES, NO = ("y", "yes", "true", "math"), ("n", "no", "false", "view", "copy", "move")


@dataclass(frozen=True)
class Truth:
    steps: tuple[Step, ...]  # of one line

    @property
    def result(self) -> Step:
        return self.steps[-1]

    @property
    def is_math(self) -> bool:
        return any(step.kind == "math" for step in self.steps)


class _Fault(NamedTuple):
    said: str
    practice: Practice | None = None  # a blank shows no misunderstanding
    notice: str = ""


def mark_sheet(file: Path, passage: Passage) -> Judgement:
    answers = written_answers(importlib.util.decode_source(file.read_bytes()))
    truths, sizes = trace_passage(passage, SIZES)
    made = {output.id: output for t in truths for step in t.steps for output in step.outputs}
    misread: dict[int, int] = {}  # for each tensor whose axes were got wrong, the question
    notices: dict[str, list[str]] = {}  # each with the questions that it is about
    score, mistakes, blanks = 0, [], []
    for number, (line, truth) in enumerate(zip(passage.asked, truths, strict=True), start=1):
        written = answers.get(number, Written(0, "", ""))
        if not (written.axes and written.math):
            blanks.append(f"[{number}]")
        in_axes = _marked(_fault_in_axes, written.axes, truth, sizes, made)
        in_math = _marked(_fault_in_math, written.math, truth)
        remark = ""
        if in_axes and in_axes.practice:
            earlier = [misread[i] for step in truth.steps for i in step.operands if i in misread]
            misread[truth.result.outputs[0].id] = number
            if earlier:  # the mistake may only have been carried along
                remark, in_axes = f"after your wrong axes in [{earlier[0]}]", _Fault(in_axes.said)
        keyed = ((in_axes, _axes_in_words(truth)), (in_math, _math_in_words(truth)))
        faults = {key: fault for fault, key in keyed if fault}
        score += len(keyed) - len(faults)
        for notice in filter(None, (fault.notice for fault in faults.values())):
            notices.setdefault(notice, []).append(f"[{number}]")
        if faults:
            code = passage.source.splitlines()[line - 1].strip()
            mistakes.append(_mistake(written.line or None, code, faults, remark))
    said = [" ".join([*numbers, notice]) for notice, numbers in notices.items()]
    said += [f"Still blank: {' '.join(blanks)}"] if blanks else []
    return Judgement(score, not mistakes, tuple(mistakes), "\n".join(said))


def _marked(find_fault: Callable[..., _Fault | None], text: str, *key: object) -> _Fault | None:
    try:
        return find_fault(text, *key) if text else _Fault("Left blank.")
    except Unreadable as error:
        return _Fault("This could not be read.", notice=str(error))


def _mistake(line: int | None, code: str, faults: Mapping[str, _Fault], remark: str) -> Mistake:
    """`faults` has each under the right answer, in words."""
    sentences = dict.fromkeys(each for key, fault in faults.items() for each in (fault.said, key))
    practice = [fault.practice for fault in faults.values() if fault.practice]
    kata, drills = practice[0].kata if practice else None, tuple(each.drill for each in practice)
    return Mistake(line, code, " ".join(sentences), kata, remark, drills=drills)


def trace_passage(passage: Passage, sizes: Mapping[str, int]) -> tuple[list[Truth], dict[str, int]]:
    """The truth about each question, and the sizes of the names in the signature."""
    function = run_source(passage.source, "<passage>")["attention"]
    declared, parameters = annotated_axes(function), inspect.signature(function).parameters
    used = _sizes_in_use([*declared.values(), *parameters], declared, sizes)
    arguments: dict[str, Any] = {
        name: torch.ones([_size(axis, used) for axis in declared[name].split()])
        if name in declared
        else used[name]
        for name in parameters
    }
    with Recorder(sizes=used) as recorder:  # it reads the names from the signature
        function(**arguments)
    steps = recorder.recording().steps
    return [Truth(tuple(s for s in steps if s.line == line)) for line in passage.asked], used


def _sizes_in_use(
    texts: list[str], declared: Mapping[str, str], sizes: Mapping[str, int]
) -> dict[str, int]:
    words = re.findall(r"\w+", " ".join(texts))
    used = {word: sizes[word] for word in words if word in sizes}
    for axis in " ".join(declared.values()).split():
        if alias := axis.partition("=")[2]:
            used[alias] = _size(axis, used)
    return used


def _size(axis: str, sizes: Mapping[str, int]) -> int:
    return int(min(axis_sizes(axis.partition("=")[0], sizes, ADVICE)))


def _fault_in_axes(
    text: str, truth: Truth, sizes: Mapping[str, int], made: Mapping[int, Output]
) -> _Fault | None:
    advice = "Write one name or product for each axis, such as batch seq n_heads*d_head."
    bare = re.sub(r"(?<=[\w)])\([qk]\)", "", text)  # a trace prints window(q) and window(k)
    mark = shape_marker(truth.result.shape, sizes, truth.result.axes, advice)(bare)
    if not mark.right:
        practice = for_wrong_sizes(truth.steps, made, lambda s: shape_marker(s, sizes)(bare).right)
        return _Fault(f"You wrote {text}.", practice)
    if mark.remark:
        said = f"You wrote {text}: the sizes are right, but a product has its outer factor first."
        pairs = zip(split_axes(bare, sizes), truth.result.axes, strict=True)
        turned = [true for typed, true in pairs if is_reordered(typed, true, sizes)]
        return _Fault(said, for_joined(turned))
    return None


def _fault_in_math(text: str, truth: Truth) -> _Fault | None:
    word = text.lower().rstrip(".")
    if word not in YES + NO:
        raise Unreadable("After math, write yes or no.")
    if (word in YES) == truth.is_math:
        return None
    return _Fault(f"You marked it as {'' if word in YES else 'not '}math.", Practice(None, "math"))


def _axes_in_words(truth: Truth) -> str:
    summed = dict.fromkeys(axis for step in truth.steps if step.flops for axis in step.sums_over)
    why = f"; the product sums over {' and '.join(summed)}" if summed else ""
    return f"The axes are {' '.join(truth.result.outputs[0].labels)}{why}."


def _math_in_words(truth: Truth) -> str:
    if truth.is_math:
        return "It computes new numbers."
    copies = any(step.kind == "copy" for step in truth.steps)
    return f"It computes nothing: the result is a {'copy' if copies else 'view'}."

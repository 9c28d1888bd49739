import ast
import re

import pytest

from shapes.practice.catalogue import kata_names
from shapes.practice.drills.kinds import KINDS
from shapes.practice.drills.typed.shapes import shape_marker
from shapes.practice.interview.judging import judge
from shapes.practice.interview.reading.marking import SIZES, trace_passage
from shapes.practice.interview.reading.parts import (
    PASSAGES,
    passage_part,
    read_passage,
    reading_parts,
)

OTHER_SIZES = dict(zip(SIZES, range(2, 2 + len(SIZES)), strict=True)) | {"d_head": 6}
COMPUTING = r"[@/+]| \* [^n]| - |einsum|softmax|bmm|matmul|outer|\.(sum|amax)\("

BMM = read_passage("time_major_bmm")
BMM_ANSWERS = [
    ("q_seq batch n_heads*d_head", "yes"),
    ("(q, b*h, d_head)", "no"),
    ("[batch * n_heads, q_seq, d_head]", "No"),
    ("batch*n_heads d_head kv_seq", "y"),
    ("(batch n_heads) kv_seq d_head", "yes"),
    ("batch*n_heads q_seq kv_seq", "yes"),
    ("batch*n_heads q_seq kv_seq", "yes"),
    ("batch*n_heads q_seq d_head", "yes"),
    ("q_seq batch*n_heads d_head", "copy"),
    ("q_seq batch d_q", "no"),
]


def filled(passage, answers):
    answers = iter(answers)
    sheet = passage_part(passage, 1).handout
    return re.sub(
        r"axes: \?    math: \?", lambda _: "axes: {}  math: {}".format(*next(answers)), sheet
    )


@pytest.fixture
def mark(runner, tmp_path):
    def mark(passage, sheet, **how):
        (tmp_path / "sheet.py").write_text(sheet, **how)
        return judge(passage_part(passage, 1), runner, tmp_path / "sheet.py")

    return mark


@pytest.mark.parametrize("name", PASSAGES)
def test_the_key_of_each_passage_holds_at_other_sizes_and_gets_full_marks(name, mark):
    passage = read_passage(name)
    assert passage.kata in kata_names()
    key, sizes = trace_passage(passage, SIZES)
    assert len(set(sizes.values())) == len(sizes)
    elsewhere, other_sizes = trace_passage(passage, OTHER_SIZES)
    for line, truth, other in zip(passage.asked, key, elsewhere, strict=True):
        code = passage.source.splitlines()[line - 1].strip()
        assert shape_marker(other.result.shape, other_sizes)(" ".join(truth.result.axes)).right, (
            code
        )
        without_sizes = re.sub(r"\w+ \* (group|n_heads)", "", ast.unparse(ast.parse(code)))
        assert truth.is_math == bool(re.search(COMPUTING, without_sizes)), code
    answers = [(" ".join(t.result.outputs[0].labels), "yes" if t.is_math else "no") for t in key]
    assert mark(passage, filled(passage, answers)).score == passage_part(passage, 1).points


def test_a_seed_repeats_its_round_and_others_differ():
    def handouts(seed):
        return tuple(part.handout for part in reading_parts(seed))

    assert handouts(1) == handouts(1)
    assert len({handouts(seed) for seed in range(8)}) > 5
    assert "KATA" not in "".join(handouts(1))


def test_answers_are_read_as_people_write_and_save_them(mark):
    sheet = "# my notes\n" + filled(BMM, BMM_ANSWERS)
    judgement = mark(BMM, sheet, encoding="utf-8-sig", newline="\r\n")
    assert (judgement.score, judgement.notice) == (20, "")


@pytest.mark.parametrize(
    ("answer", "cause", "kata"),
    [
        (
            ("batch*n_heads q_seq d_head", "no"),
            "The axes are q_seq batch*n_heads d_head.",
            "fold_for_bmm",
        ),
        (
            ("q_seq n_heads*batch d_head", "no"),
            "a product has its outer factor first",
            "fold_for_bmm",
        ),
        (("q_seq batch*n_heads d_head", "yes"), "It computes nothing: the result is a view.", None),
    ],
)
def test_mistake_has_its_line_and_cause(mark, answer, cause, kata):
    sheet = filled(BMM, [BMM_ANSWERS[0], answer, *BMM_ANSWERS[2:]])
    judgement = mark(BMM, sheet)
    (mistake,) = judgement.mistakes
    assert (judgement.score, judgement.notice, mistake.kata) == (19, "", kata)
    assert sheet.splitlines()[mistake.line - 1].strip() == "q = q.view(tgt_len, bsz * n_heads, -1)"
    assert cause in mistake.cause


def right_answers(passage):
    key, _ = trace_passage(passage, SIZES)
    return [(" ".join(t.result.axes), "yes" if t.is_math else "no") for t in key]


@pytest.mark.parametrize(
    ("name", "question", "axes", "kata", "drill"),
    [
        ("time_major_bmm", 3, "q_seq batch*n_heads d_head", "split_heads", "permute"),
        ("time_major_bmm", 6, "batch*n_heads kv_seq q_seq", "cross_attention", "matmul"),
        # A matmul, a view and a permute: stopping after the first or the second, and a wrong size.
        ("time_major_bmm", 4, "kv_seq batch n_heads*d_head", "fold_for_bmm", "element"),
        ("time_major_bmm", 4, "kv_seq batch*n_heads d_head", "split_heads", "permute"),
        ("time_major_bmm", 4, "batch n_heads d_head kv_seq", "fold_for_bmm", "element"),
        ("time_major_bmm", 10, "q_seq batch d_head*n_heads", "merge_heads", "element"),
        ("cached_repeat", 2, "batch n_kv_heads seq d_head", "kv_cache_step", "shape"),
        ("cached_repeat", 5, "batch n_kv_heads past+seq d_head", "repeat_kv", "repeat"),
        ("cached_repeat", 7, "batch n_heads seq", "normalise_rows", "shape"),
        ("linear", 2, "batch 1 1 kv_seq", "padding_mask", "align"),
        ("linear", 7, "batch q_seq n_heads d_head", "attention_einsum", "einsum"),
        ("rotary_pairs", 1, "seq", "padding_mask", "broadcast"),
        ("stacked_qkv", 2, "batch seq n_heads 3 d_head", "split_heads", "shape"),
        ("stacked_qkv", 4, "1 batch n_heads seq d_head", "fused_qkv", "shape"),
    ],
)
def test_practice_is_recommended_by_the_operation_misread(mark, name, question, axes, kata, drill):
    answers = right_answers(passage := read_passage(name))
    answers[question - 1] = (axes, answers[question - 1][1])
    (mistake,) = mark(passage, filled(passage, answers)).mistakes
    assert (mistake.kata, mistake.drills) == (kata, (drill,))
    assert kata in kata_names() and drill in KINDS


def test_a_mistake_that_may_be_carried_along_calls_for_nothing_more(mark):
    answers = list(BMM_ANSWERS)
    answers[5:7] = [("batch*n_heads kv_seq q_seq", "yes"), ("batch*n_heads kv_seq q_seq", "no")]
    first, second = mark(BMM, filled(BMM, answers)).mistakes
    assert (first.kata, first.remark) == ("cross_attention", "")
    assert (second.kata, second.drills) == (None, ("math",))
    assert second.remark == "after your wrong axes in [6]"


def test_blank_and_unreadable_answers_are_pointed_out_and_are_no_traps(mark):
    judgement = mark(BMM, filled(BMM, [("?", "yes"), ("dunno", "maybe"), *BMM_ANSWERS[2:]]))
    assert [line[:3] for line in judgement.notice.splitlines()] == ["[2]", "[2]", "Sti"]
    assert [mistake.kata for mistake in judgement.mistakes] == [None, None]

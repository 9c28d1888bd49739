from datetime import date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapes.practice.catalogue import all_kata, find_kata
from shapes.practice.interview.placement import CONTAINS
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import PLACEMENT, ROTATION
from shapes.practice.plan import ESSENTIAL, make_plan
from shapes.practice.progress import Goal, KataRecord, Progress, RoundRecord, TrapRecord
from shapes.practice.workspace import Workspace
from shapes.render.console import plain_text
from shapes.render.plan import plan_view

START = datetime(2026, 3, 2, 23, 50)
COURSE = all_kata()
CORE = [kata.name for kata in COURSE if kata.core]


def on(day):
    return START + timedelta(days=day - 1)


def plan_on(day, days=None, **progress):
    goal = Goal(on(days + 1).date(), START.date()) if days else None
    return make_plan(COURSE, Progress(START.timestamp(), goal, **progress), on(day).date())


def passed(*names, day=1):
    return {name: KataRecord(passed_at=on(day).timestamp()) for name in names}


def trap(day, met=1):
    return TrapRecord(
        met, on(day).timestamp() - 60, "result[0] has the right shape, but not. More."
    )


def sat(**days):
    return tuple(
        RoundRecord("", task, 0, on(d).timestamp(), 60, 1, 4, "") for task, d in days.items()
    )


def steps(plan, kind):
    """(day, name) of those still to do."""
    every = ((day.number, step) for day in plan.days for step in day.steps)
    return [(number, step.name) for number, step in every if step.kind == kind and not step.done]


def test_two_weeks_cover_each_starred_kata_once_in_order_before_the_others():
    plan = make_plan(COURSE, Progress(), date(2026, 3, 2))
    names = [name for _, name in steps(plan, "kata")]
    assert names[: len(CORE)] == CORE and len(set(names)) == len(names)
    assert len(plan.days) == 14 and all(day.steps for day in plan.days)


def test_the_plan_begins_with_the_placement_and_has_a_round_on_the_second_day():
    assert plan_on(1).days[0].steps[0].name == "placement"
    assert steps(plan_on(1), "round")[:3] == [(1, "placement"), (2, "attention"), (4, "passages")]
    assert (1, "placement") not in steps(plan_on(1, rounds=sat(placement=1)), "round")


@settings(max_examples=25)
@given(days=st.integers(1, 40), hours=st.floats(0.25, 16), today=st.integers(1, 40))
def test_the_plan_fits_the_time_and_says_what_does_not(days, hours, today):
    plan = plan_on(min(today, days), days, hours=hours)
    assert plan.days[-1].date == on(days).date()
    for day in plan.days:
        assert sum(step.minutes for step in day.steps) <= round(60 * hours) or len(day.steps) == 1
    planned = [name for _, name in steps(plan, "kata") if name in CORE]
    assert sorted([*planned, *plan.left_out]) == sorted(CORE)
    assert steps(plan, "round")
    assert max(map(len, plain_text(plan_view(plan, in_workspace=True)).splitlines())) <= 80


def test_with_little_time_the_essential_kata_stay():
    plan = plan_on(1, days=3, hours=2)
    assert plan.left_out and not set(plan.left_out) & set(ESSENTIAL)
    assert set(ESSENTIAL) <= set(CORE)


def test_a_kata_that_was_failed_is_not_said_to_be_skipped():
    placed = RoundRecord(
        "", "placement", 0, START.timestamp(), 60, 1, 4, "", ("swiglu", "rms_norm")
    )
    plan = plan_on(1, rounds=(placed,), traps={"swiglu": trap(1)})
    assert plan.known == ("rms_norm",) and (1, "swiglu") in steps(plan, "kata")


def test_with_less_time_still_attention_comes_before_the_loss():
    planned = [name for _, name in steps(plan_on(1, days=3, hours=1), "kata")]
    assert sorted(planned) == sorted(ESSENTIAL[: len(planned)]) and len(planned) >= 3


def test_kata_left_over_come_first_and_today_s_work_does_not_grow_today():
    assert steps(plan_on(2, kata=passed("split_heads")), "kata")[0] == (2, "merge_heads")
    today = [name for day, name in steps(plan_on(1), "kata") if day == 1]
    assert steps(plan_on(1, kata=passed(*today)), "kata")[0][0] == 2


def test_a_round_stays_due_until_it_is_sat():
    assert steps(plan_on(3), "round")[0] == (3, "attention")
    assert steps(plan_on(3, rounds=sat(attention=2)), "round")[0] == (4, "passages")
    assert steps(plan_on(3, rounds=sat(attention=3)), "round")[0] == (5, "passages")


def test_after_the_last_day_the_task_sat_least_is_next():
    rounds = sat(**{task.name: 9 for task in ROTATION if task.name != "decoder"})
    for days in (None, 14):
        plan = plan_on(20, days, kata=passed(*CORE), rounds=rounds)
        assert steps(plan, "round")[0] == (20, "decoder")
        assert "Today, after" in plain_text(plan_view(plan, in_workspace=True))


def test_a_failed_kata_comes_back_after_a_gap_until_it_is_passed_again():
    traps = {"swiglu": trap(1)}
    assert steps(plan_on(1, traps=traps), "again") == [(3, "swiglu")]
    assert steps(plan_on(2, traps=traps), "kata")[0] == (2, "swiglu")
    assert steps(plan_on(2, traps=traps, kata=passed("swiglu")), "again") == [(3, "swiglu")]
    assert steps(plan_on(6, traps=traps, kata=passed("swiglu")), "again") == [(6, "swiglu")]
    assert steps(plan_on(6, traps=traps, kata=passed("swiglu", day=3)), "again") == []


def test_a_kata_comes_back_only_after_it_has_come():
    plan = plan_on(1, traps={name: trap(1) for name in CORE[:20]})
    first = {name: day for day, name in steps(plan, "kata")}
    assert steps(plan, "again") and all(first[name] < 3 for _, name in steps(plan, "again"))


def test_a_kata_whose_solution_was_read_comes_back_too(tmp_path):
    store = Workspace(tmp_path, pytest.fail).progress
    store.record_solution_seen("swiglu")
    for name in ("swiglu", "rms_norm"):
        store.record_attempt(name, "a", passed=True)
    store.record_solution_seen("rms_norm")
    assert steps(make_plan(COURSE, store.read(), date.today()), "again") == [(3, "swiglu")]


def test_weak_traps_are_topics_and_one_met_after_a_pass_is_weakest():
    traps = {"split_heads": trap(1, met=5), "repeat_kv": trap(2)}
    plan = plan_on(4, kata=passed("split_heads", "repeat_kv"), traps=traps)
    assert [(t.kata, t.cleared) for t in plan.weak_traps] == [
        ("repeat_kv", False),
        ("split_heads", True),
    ]
    text = plain_text(plan_view(plan, in_workspace=True))
    assert "shapes kata reset repeat_kv" in text and find_kata("repeat_kv").trap in text
    assert "result[0]" not in text


def test_what_the_placement_shows_is_skipped_by_the_plan_and_by_next(tmp_path, runner):
    workspace = Workspace(tmp_path, pytest.fail)
    workspace.fill()
    session = Session(workspace.progress)
    session.start(PLACEMENT, 0, 25)
    round_, name = session.current(), "grouped_query_attention"
    session.work_file(round_, round_.part_in_hand).write_text(find_kata(name).solution)
    session.submit(round_, runner)
    session.finish(session.current(), runner)
    session.archive(session.current(), "")

    plan = make_plan(COURSE, workspace.progress.read(), date.today())
    assert set(CORE) - {name for _, name in steps(plan, "kata")} == {name, *CONTAINS[name]}
    assert workspace.unsolved().kata.name == "normalise_rows"
    assert all(find_kata(smaller) for some in CONTAINS.values() for smaller in some)

"""Trying edits on suspect lines until the caller's test passes."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from shapes.common.frames import owner_of
from shapes.experiments.fixes.kinds import KINDS, Context, Kind, Symptom
from shapes.experiments.fixes.limits import Guard, Stopwatch
from shapes.experiments.fixes.observing import observing
from shapes.experiments.fixes.passages import Change, Fix, Listing, Passage
from shapes.experiments.fixes.patching import LiveCode, Unpatchable, read_listing

Test = Callable[[], object]
Place = tuple[str, int]

# One try may take this many times the unedited run, and never less than the floor.
_SLOWDOWN, _FLOOR_SECONDS = 10, 1.0


@dataclass(frozen=True)
class Budget:
    tries: int = 3000
    seconds: float = 20.0  # of CPU time
    memory: int = 2**31  # bytes, on top of what the process holds at the start
    per_try: float | None = None  # seconds that suffice for a run, if the caller knows
    for_better: int = 60  # once an edit passes, as many tries again, and at least this many


@dataclass(frozen=True)
class Progress:
    tries: int
    total: int  # an upper bound
    seconds: float
    fix: Fix  # the edit about to be tried


@dataclass(frozen=True)
class Search:
    fixes: tuple[Fix, ...]  # in the order found
    tries: int
    complete: bool  # False if the budget ran out before a fix was found
    skipped: tuple[tuple[Place, str], ...] = ()  # suspects that could not be edited, and why
    near_misses: tuple[Fix, ...] = ()  # accepted, but not confirmed

    @property
    def fix(self) -> Fix | None:
        """Each was sought only as nearer the cause than the one before."""
        return self.fixes[-1] if self.fixes else None


@dataclass(frozen=True)
class _Turn:
    """One kind of edit, on one passage."""

    context: Context
    kind: Kind

    def is_nearer_the_cause_than(self, other: "_Turn") -> bool:
        """A step added to undo a bug passes too, and so does a second bug that cancels the first.

        So correcting beats adding, and a plainer correction that runs earlier beats another.
        """
        if self.kind.adds:
            return False
        is_earlier = self.context.observed.order < other.context.observed.order
        return other.kind.adds or (is_earlier and self.kind.cost < other.kind.cost)


def find_fix(
    suspects: Iterable[Place],
    accept: Test,
    *,
    confirm: Test | None = None,
    budget: Budget = Budget(),
    progress: Callable[[Progress], None] | None = None,
    symptom: Symptom | None = None,
    constants: Sequence[float] = (),
    kinds: Sequence[Kind] = KINDS,
    every_line: bool = False,
) -> Search:
    """Find one new line with which `accept()`, and then `confirm()`, return something true.

    `suspects` come likeliest first. Both tests run the code again, while an edit is live; one that
    raises or passes a limit has failed. `accept` also runs once with no edit, to see which suspects
    it reaches and what they hold. Undoing what an edited run writes is up to the tests.
    `symptom` moves the kinds of edit that cure it forward, and `constants` are tried as literals.
    With `every_line`, a fix on one line does not rule out the others, and the caller chooses.
    """
    suspects = [(file, line) for file, line in suspects]
    with (
        LiveCode(file for file, _ in suspects) as live,
        Guard(budget.memory) as guard,
        warnings.catch_warnings(action="ignore"),
    ):
        clock = Stopwatch()  # finding the live code takes longer in a larger process
        passages, skipped = _editable(suspects, live)
        if not passages:
            return Search((), 0, True, tuple(skipped.items()))
        patience = max(budget.seconds, _FLOOR_SECONDS)

        def is_confirmed() -> bool:
            return confirm is None or guard.passes(confirm, patience)

        before = clock.spent()
        with observing(live, passages) as observed:
            if guard.passes(accept, patience) and is_confirmed():
                reasons = dict.fromkeys(suspects, "the test passes with no edit")
                return Search((), 0, True, tuple(reasons.items()))
        # The unedited run may have stopped early, so a good edit gets a share of the whole budget.
        least = budget.per_try or max(_FLOOR_SECONDS, budget.seconds / 8)
        allowance = max(least, _SLOWDOWN * (clock.spent() - before))
        for passage in passages:
            if passage not in observed:
                skipped[passage.file, passage.line] = "it did not run again"
        contexts = [Context(p, observed[p], tuple(constants)) for p in passages if p in observed]

        found: list[tuple[_Turn, Fix]] = []
        near: list[Fix] = []
        tries, most, complete = 0, budget.tries, True

        def is_worth_trying(turn: _Turn) -> bool:
            rivals = [each for each, _ in found if each.context is turn.context or not every_line]
            return not rivals or turn.is_nearer_the_cause_than(rivals[-1])

        edits = _edits(contexts, kinds, lambda kind: symptom in kind.cures, is_worth_trying)
        while edit := next(edits, None):
            turn, change = edit
            passage, spent = turn.context.passage, clock.spent()
            if tries >= most or spent >= budget.seconds:
                complete = bool(found)
                break
            draft = passage.draft(change, turn.kind.name)
            if draft is None:
                continue
            definition = live.definition(passage)
            with suppress(Unpatchable), live.running(definition, definition.edited(draft)):
                if progress:
                    progress(Progress(tries, most, spent, draft))
                tries += 1
                if not guard.passes(accept, allowance):
                    continue
                fix = passage.tidied(change, turn.kind.name) or draft
                if is_confirmed():
                    most = min(most, tries + max(tries, budget.for_better))
                    found.append((turn, fix))
                    if every_line and len(found) == 1:
                        near_it = _nearest_first(contexts, turn.context)
                        edits = _edits(near_it, kinds, turn.kind.__eq__, is_worth_trying)
                else:
                    near.append(fix)
    fixes = tuple(fix for _, fix in found)
    return Search(fixes, tries, complete, tuple(skipped.items()), tuple(near))


def _editable(suspects: list[Place], live: LiveCode) -> tuple[list[Passage], dict[Place, str]]:
    listings: dict[str, Listing] = {}
    passages, skipped = {}, {}
    for file, line in suspects:
        try:
            if owner_of(file) != "user":
                raise Unpatchable("it belongs to an installed package")
            if file not in listings:
                listings[file] = read_listing(file)
            found = listings[file].passages(line)
            if not found:
                raise Unpatchable("there is no statement to edit on that line")
            for passage in found:
                definition = live.definition(passage)
                with live.running(definition, definition.unedited):
                    passages[passage.root] = passage
        except Unpatchable as error:
            skipped[file, line] = str(error)
    return list(passages.values()), skipped


def _edits(
    contexts: list[Context],
    kinds: Sequence[Kind],
    is_likely: Callable[[Kind], bool],
    is_wanted: Callable[[_Turn], bool],
) -> Iterator[tuple[_Turn, Change]]:
    """A step up in cost counts as much as doubling a line's rank."""
    turns = [
        (kind.cost - 1.5 * is_likely(kind) + math.log2(rank), _Turn(context, kind))
        for rank, context in enumerate(contexts, 1)
        for kind in kinds
    ]
    for _, turn in sorted(turns, key=lambda each: each[0]):
        changes = turn.kind.changes(turn.context)
        while is_wanted(turn) and (change := next(changes, None)) is not None:
            yield turn, change


def _nearest_first(contexts: list[Context], fixed: Context) -> list[Context]:
    """By the flow of data. What an edit can make up for is mostly a step or two from it."""
    reached = [fixed]
    for last in reached:
        linked = [
            each
            for each in contexts
            if each.passage.feeds(last.passage) or last.passage.feeds(each.passage)
            if each not in reached
        ]
        reached += sorted(linked, key=lambda each: abs(each.observed.order - last.observed.order))
    return [*reached, *(each for each in contexts if each not in reached)]

"""Entries added up by module. Numbered modules that are alike become one row and a factor."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import isclose

from shapes.common.source import Location, place_title, source_of
from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.vocabulary import COUNTS_LAYERS
from shapes.tracer.cost.entries import Entry
from shapes.tracer.cost.formula import ZERO, Formula, add_up, fold, repeat_count, same_key
from shapes.tracer.cost.results import MEASURES, Measure, Row

_NEARLY_EQUAL = 0.05
_LONGEST_LINE = 48

Amounts = dict[Measure, Expr]
# The name for the length of a list of modules, given its path and that length.
CountName = Callable[[str, int], Expr | None]


@dataclass
class _Module:
    entries: list[Entry] = field(default_factory=list)
    children: dict[str, "_Module"] = field(default_factory=dict)


@dataclass
class _Folded:
    own: Amounts
    children: dict[str, "_Folded"]
    repeats: bool = False

    def total(self, measure: Measure) -> Expr:
        return add_up([self.own[measure], *(c.total(measure) for c in self.children.values())])


class Table:
    def __init__(self, count_name: CountName, routed: set[str], sizes: Mapping[str, int]) -> None:
        """The modules in the lists `routed` share their tokens out, so only weights repeat."""
        self._count_name, self._routed, self._sizes = count_name, routed, sizes
        self._repeat_names = dict.fromkeys(filter(COUNTS_LAYERS.fullmatch, sizes))

    def rows(self, entries: Sequence[Entry]) -> tuple[dict[Measure, Formula], list[Row]]:
        """The total, and the rows."""
        root = _Module()
        for entry in entries:
            module = root
            for name in entry.module.split(".") if entry.module else ():
                module = module.children.setdefault(name, _Module())
            module.entries.append(entry)
        tree = self._fold(root, "")
        total = self._formulas({measure: tree.total(measure) for measure in MEASURES})
        if not root.children:
            return total, list(self._lines(entries))
        return total, list(self._inside(tree, "", 0, are_parts=True, is_repeated=False))

    def _fold(self, module: _Module, path: str) -> _Folded:
        alike: list[dict[str, _Folded]] = []
        for name, inner in module.children.items():
            child = self._fold(inner, f"{path}.{name}" if path else name)
            for group in alike if name.isdigit() else ():
                other = next(reversed(group))
                if other.isdigit() and self._are_alike(group[other], child):
                    group[name] = child
                    break
            else:
                alike.append({name: child})
        children: dict[str, _Folded] = {}
        for group in alike:
            if len(group) == 1:
                children |= group
                continue
            turns = [group[name] for name in sorted(group, key=int)]
            count = self._count_name(path, len(turns))
            is_nested = any(part.isdigit() for part in path.split("."))
            number = Expr.of(len(turns)) if is_nested else repeat_count(len(turns))
            merged, odd = self._merge(turns, count or number, path)
            if count is not None and odd > 1:  # so another count would not cost in proportion
                merged, _ = self._merge(turns, number, path)
            elif count is not None and not is_nested:
                self._repeat_names |= dict.fromkeys(count.names)
            merged.repeats = True
            children[_numbers(sorted(map(int, group)))] = merged
        return _Folded(_amounts(module.entries), children)

    def _are_alike(self, one: _Folded, other: _Folded) -> bool:
        """A first layer is still a layer, though it lacks a norm or holds a small table."""
        ours, theirs = one.total("parameters"), other.total("parameters")
        if not (one.children and other.children):
            return same_key(ours) == same_key(theirs)
        counts = [Formula(each).value(self._sizes) for each in (ours, theirs)]
        return isclose(*counts, rel_tol=_NEARLY_EQUAL)

    def _merge(self, turns: list[_Folded], factor: Expr, path: str) -> tuple[_Folded, int]:
        """One module for all `turns`, and the most turns that are unlike the rest in anything."""
        own: Amounts = {}
        odd = 0
        for measure in MEASURES:
            amounts = [turn.own[measure] for turn in turns]
            if path in self._routed and measure != "parameters":
                own[measure] = add_up(amounts)
            else:
                own[measure], unlike = fold(amounts, factor)
                odd = max(odd, unlike)
        nothing = _Folded(_amounts([]), {})
        children = {}
        for name in dict.fromkeys(name for turn in turns for name in turn.children):
            inner = [turn.children.get(name, nothing) for turn in turns]
            children[name], unlike = self._merge(inner, factor, path)
            odd = max(odd, unlike)
        return _Folded(own, children, any(turn.repeats for turn in turns)), odd

    def _inside(
        self, module: _Folded, path: str, depth: int, are_parts: bool, is_repeated: bool
    ) -> Iterator[Row]:
        """The parts are the modules of a layer, and those outside the layers."""
        for name, child in module.children.items():
            name, is_layer = f"{path}.{name}" if path else name, child.repeats
            while len(child.children) == 1 and not any(own.terms for own in child.own.values()):
                ((inner, child),) = child.children.items()
                name, is_layer = f"{name}.{inner}", is_layer or child.repeats
            is_whole = len(module.children) == 1 or (not is_repeated and _has_repeats(child))
            is_split = bool(child.children) and (is_whole or (is_layer and not is_repeated))
            totals = self._formulas({measure: child.total(measure) for measure in MEASURES})
            yield Row(name, depth, totals, are_parts and not is_split)
            inner_parts = are_parts and is_split
            yield from self._inside(child, name, depth + 1, inner_parts, is_repeated or is_layer)
        if module.children and any(own.terms for own in module.own.values()):
            yield Row(f"{path} (own lines)".lstrip(), depth, self._formulas(module.own), are_parts)

    def _lines(self, entries: Sequence[Entry]) -> Iterator[Row]:
        by_line: dict[Location | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_line[entry.site.location if entry.site else None].append(entry)
        for place in sorted(by_line, key=lambda place: place or ("", 0)):
            name = "(unused)"
            if place is not None:
                code = source_of(place.file).code(place.line)
                code = code if len(code) <= _LONGEST_LINE else f"{code[: _LONGEST_LINE - 3]}..."
                name = f"{place_title(*place)} {code}".strip()
            yield Row(name, 0, self._formulas(_amounts(by_line[place])), True)

    def _formulas(self, amounts: Amounts) -> dict[Measure, Formula]:
        return {each: Formula(amounts[each], tuple(self._repeat_names)) for each in MEASURES}


def _amounts(entries: Sequence[Entry]) -> Amounts:
    if not entries:
        return dict.fromkeys(MEASURES, ZERO)
    return {each: add_up(e.amount for e in entries if e.measure == each) for each in MEASURES}


def _has_repeats(module: _Folded) -> bool:
    return any(child.repeats or _has_repeats(child) for child in module.children.values())


def _numbers(numbers: Sequence[int]) -> str:
    """`{0..29}`, `{0,2..28}` or `{0,1,5}`."""
    steps = {after - before for before, after in pairwise(numbers)}
    if steps == {1}:
        return f"{{{numbers[0]}..{numbers[-1]}}}"
    if len(numbers) > 4:
        return f"{{{numbers[0]},{numbers[1]}..{numbers[-1]}}}"
    return f"{{{','.join(map(str, numbers))}}}"

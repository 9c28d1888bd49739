"""Names for classes of dims, and what follows from them by arithmetic alone."""

import keyword
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from shapes.common.source import Location
from shapes.tracer.algebra.axes import Axis, Dim, Layout
from shapes.tracer.algebra.expr import Expr, product, product_text
from shapes.tracer.algebra.space import Dims, Equation, Reason, Space
from shapes.tracer.algebra.terms import Mention
from shapes.tracer.algebra.vocabulary import role_of

Name = tuple[Expr, ...]  # an ordered product


class Proposal(NamedTuple):
    dim: Dim
    name: Expr
    why: str
    at: Location | None = None
    is_guess: bool = False  # even if its kind of evidence is mostly sure


MOST_SIZES_OF_A_WORD = 6
_MOST_NAMES = 34  # more than a reader can keep apart

DECLARED = Reason("declared", False, "you or an annotation gave it")
_FOLLOWS = Reason("arithmetic", False, "it follows from how axes were split, joined and sliced")
_FOLLOWS_A_GUESS = Reason("arithmetic", True, "it follows from another name that is a guess")
_OFFSET = Reason("offset", True, "it is that much longer or shorter than another axis in this run")
SAME_SIZE = Reason("size", True, "it is the only one of your names that has this size and suits")


class Names:
    """The name of each class and the reason for it, kept closed under the run's equations."""

    def __init__(self, space: Space, plainer: "Callable[[Names, Dim], Expr | None]") -> None:
        """`plainer` offers a name of the caller's to use instead of a quotient or difference."""
        self.space = space
        self.sizes = dict(space.sizes)
        self.placed: set[str] = set()  # names whose place is known from what ops did
        self.groups: set[Dim] = set()  # n_heads/n_kv_heads, whatever else has that size
        self.mentions: list[Mention] = []  # read from the code, and not yet used
        self.words: dict[tuple[str, int, object], Expr] = {}  # by text, size and home
        self.code_words: dict[str, str] = {}  # the variable that held each expression
        self._plainer = plainer
        self._products: dict[Dims, Dim] = {}
        self._names: dict[Dim, Name] = {d: (d.name,) for d in space.dims if d.name is not None}
        self._reasons = {dim: space.reasons.get(str(dim.name), DECLARED) for dim in self._names}
        self._unnamed = [dim for dim in space.dims if dim.size > 1]
        self._uses: dict[Dim, list[Equation]] = defaultdict(list)
        self._pending: list[Equation] = []
        self._texts: dict[Axis, str] = {}
        self._offsets = [equation for equation in space.equations if equation.constant]
        for equation in reversed(space.equations):
            if not equation.constant:
                self.add(equation)

    def __contains__(self, dim: Dim) -> bool:
        return dim.root in self._names

    def __len__(self) -> int:
        return len(self._names)

    def is_open(self, dim: Dim) -> bool:
        return dim.size > 1 and dim.root not in self._names

    def coin(self, word: str, size: int, home: object = None) -> Expr | None:
        """A new name. A word that is taken for another size gets a number: `dim_2`."""
        if (word, size, home) not in self.words:
            spellings = (
                f"{word}_{n}" if n > 1 else word for n in range(1, MOST_SIZES_OF_A_WORD + 1)
            )
            name = next(
                (s for s in spellings if s not in self.sizes and not keyword.iskeyword(s)), ""
            )
            if not name.isidentifier() or len(self.sizes) >= _MOST_NAMES:
                return None
            self.sizes[name], self.words[word, size, home] = size, Expr.of(name)
        return self.words[word, size, home]

    def whole(self, dims: Dims) -> Dim:
        """A dim for the product of `dims`, so that it can be named."""
        if len(dims) == 1:
            return dims[0]
        if dims not in self._products:
            self._products[dims] = Dim(prod([dim.size for dim in dims]), "made", -1)
            self.add(Equation((self._products[dims],), (dims,)))
        return self._products[dims]

    def trust_offsets(self) -> None:
        """Use the equations with a constant, which the code may have computed."""
        while self._offsets:
            self.add(self._offsets.pop())

    def finish(self) -> None:
        """Drop the new names that no axis got, and put products in the order of their layout."""
        if not self.words:
            return
        for whole, terms, _ in reversed(self.space.equations):
            if len(whole) == 1 == len(terms) and (own := self._names.get(whole[0].root)):
                parts = self.of(terms[0])
                if parts and len(own) == 1 < len(parts) and "*" in own[0].text:
                    if whole[0].root.name is None and not (product(parts) - own[0]).terms:
                        self._names[whole[0].root] = parts
        used = {word for name in set(self._names.values()) for expr in name for word in expr.names}
        self.sizes = {
            n: size for n, size in self.sizes.items() if n in used or n in self.space.sizes
        }

    def unnamed(self) -> Iterator[Dim]:
        """The dims with no name yet, oldest first. Each new name is followed up before the next."""
        names = self._names
        self._unnamed = [dim for dim in self._unnamed if dim.root not in names]
        for dim in self._unnamed:
            if self._pending:
                self.settle()
            if dim.root not in names:
                yield dim

    def with_size(self, size: int) -> list[str]:
        """The caller's names that have this size."""
        return [name for name, own in self.space.sizes.items() if own == size]

    @cached_property
    def head_widths(self) -> set[Dim]:
        return {f.dim.root for pair in self.space.pairs if pair.softmax for f in pair.summed}

    @cached_property
    def slices_of(self) -> dict[Dims, dict[tuple[int, int], Dim]]:
        """For each axis that was sliced, its pieces by start and stop."""
        found: dict[Dims, dict[tuple[int, int], Dim]] = {}
        for piece, (whole, start, stop, step) in self.space.slices.items():
            if step == 1 and stop > start:
                roots = tuple([dim.root for dim in whole])
                found.setdefault(roots, {}).setdefault((start, stop), piece)
        return found

    @cached_property
    def wholes(self) -> set[Dim]:
        """The classes that are made of others, and so may yet be named by arithmetic."""
        made_up = (*(equation.whole for equation in self.space.equations), *self.slices_of)
        return {whole[0].root for whole in made_up if len(whole) == 1}

    @cached_property
    def embedded(self) -> set[Dim]:
        """The widths that embeddings return."""
        return {dim.root for dim, role in self.space.hints if role == "model"}

    @cached_property
    def with_copies(self) -> set[Dim]:
        """The classes that are some other class, repeated."""
        return {
            whole[0].root
            for whole, terms, _ in self.space.equations
            if any(dim.born == "repeat" for dim in terms[0])
        }

    def add(self, equation: Equation) -> None:
        self._pending.append(equation)
        for dims in (equation.whole, *equation.terms):
            for dim in dims:
                self._uses[dim.root].append(equation)

    def give(self, dim: Dim, name: Name, reason: Reason) -> None:
        root = dim.root
        if root not in self._names and root.born != "cut":
            self._names[root], self._reasons[root] = name, reason
            self._pending += self._uses.get(root, ())

    def settle(self) -> None:
        """Solve every equation that has one unknown left."""
        while self._pending:
            self._solve(self._pending.pop())

    def reason(self, axis: Axis) -> Reason | None:
        """The weakest reason among the factors. None for an unknown axis, or a plain 1."""
        if len(axis) == 1:
            return self._reasons.get(axis[0].dim.root)
        dims = [factor.dim for factor in axis]
        if not self.of(dims):
            return None
        return _FOLLOWS_A_GUESS if self.rests_on_a_guess(dims) else _FOLLOWS

    def reasons(self) -> list[tuple[Expr, int, Reason]]:
        """Each name with its size, once for each reason for which it was given."""
        found = {
            (name[0].text, self._reasons[root]): (name[0], root.size, self._reasons[root])
            for root, name in self._names.items()
            if len(name) == 1
        }
        return list(found.values())

    def rests_on_a_guess(self, dims: Sequence[Dim]) -> bool:
        return any(self._reasons.get(dim.root, DECLARED).is_guess for dim in dims)

    def of(self, dims: Sequence[Dim]) -> Name | None:
        found: Name = ()
        for dim in dims:
            name = self._names.get(dim.root)
            if name is None and dim.size != 1:
                return None
            found += name or ()
        return found

    def text(self, axis: Axis) -> str:
        """Arithmetic over the caller's names, or `?` and then whatever is known."""
        text = self._texts.get(axis)
        if text is None:
            text = self._texts[axis] = self._text([factor.dim for factor in axis])
        return text

    def texts(self, layout: Layout) -> tuple[str, ...]:
        return tuple([self.text(axis) for axis in layout])

    def label(self, axis: Axis) -> str:
        """The text, with `(q)` or `(k)` on a side of attention scores that reads like the other."""
        text = self.text(axis)
        factor = axis[-1].in_scores
        if factor is None or factor.pair is None:
            return text
        other = factor.pair.sides[1 - factor.side]
        if self.text(axis[-1:]) not in [self.text((twin,)) for twin in other]:
            return text
        side = "k" if factor.side == factor.pair.key_side else "q"
        return f"({text})({side})" if "+" in text or "-" in text else f"{text}({side})"

    def labels(self, layout: Layout) -> tuple[str, ...]:
        """The texts, with the query's axis told from the key's where they read the same."""
        texts = self.texts(layout)
        if len(set(texts)) == len(texts):
            return texts
        labels = [
            self.label(axis) if texts.count(text) > 1 else text
            for axis, text in zip(layout, texts, strict=True)
        ]
        return tuple(
            label if labels.count(label) == 1 else text
            for label, text in zip(labels, texts, strict=True)
        )

    def _text(self, dims: Sequence[Dim]) -> str:
        name = self.of(dims)
        if name is None and dims[0].size == 0 and dims[0].born == "made":
            return "0"
        if name is None:
            parts = [e for dim in dims for e in self.of((dim,)) or (Expr.of(dim.size),)]
            return f"?{dims[0].size}" if len(dims) == 1 else f"?({product_text(parts)})"
        if not name and dims[0].born == "unknown":
            return "?1"
        return name[0].text if len(name) == 1 else product_text(name)

    def _solve(self, equation: Equation) -> None:
        names = self._names
        sides = (equation.whole, *equation.terms)
        unknown = [d for dims in sides for d in dims if d.size != 1 and d.root not in names]
        if len(unknown) != 1:
            return
        (dim,) = unknown
        is_guess = self.rests_on_a_guess([d for dims in sides for d in dims])
        reason = _OFFSET if equation.constant else _FOLLOWS_A_GUESS if is_guess else _FOLLOWS
        if equation.whole == (dim,) and len(sides) == 2 and not equation.constant:
            self.give(dim, self.of(sides[1]) or (Expr.of(dim.size),), reason)
            return
        holder = next(dims for dims in sides if dim in dims)
        rest = Expr.of(equation.constant)
        for term in reversed(equation.terms):
            rest = rest if term is holder else self._product(term) + rest
        if holder is not equation.whole:
            rest = self._product(equation.whole) - rest
        divisor = self._product(tuple(other for other in holder if other is not dim))
        result = rest.over(divisor)
        is_leftover = bool(divisor.names) or (holder is not equation.whole and len(sides) > 2)
        if is_leftover and dim.born != "slice" and (result is None or len(result.names) > 1):
            if plainer := self._plainer(self, dim):
                is_defined = role_of(plainer.text) in ("head", "group") and bool(divisor.names)
                result, reason = plainer, reason if is_defined else SAME_SIZE
        if result is not None:
            self.give(dim, (result,), reason)

    def _product(self, dims: Dims) -> Expr:
        return product(self.of(dims) or ())

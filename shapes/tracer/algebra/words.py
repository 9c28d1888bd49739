"""From the code's words to the trace's names. A word that means a known name gets no new one."""

from collections.abc import Iterator
from fractions import Fraction
from math import prod

from shapes.tracer.algebra.axes import DATA, Dim
from shapes.tracer.algebra.expr import Expr, product
from shapes.tracer.algebra.guessing import SMALL, only_name_of_its_size
from shapes.tracer.algebra.naming import Names, Proposal
from shapes.tracer.algebra.terms import (
    INVERSE,
    Arithmetic,
    Length,
    Mention,
    Term,
    Word,
    learn,
    size_of_term,
)
from shapes.tracer.algebra.vocabulary import COUNTS_LAYERS, role_of, usual_name_of

_PLACED_BY_ATTENTION = ("heads", "kv_heads", "group", "head", "model")


def by_makers(names: Names) -> Iterator[Proposal]:
    """The expressions that gave sizes to views, slices, new tensors and layers."""
    if code := names.space.code:
        names.mentions += code.of_makers(list(names.unnamed()))
    return _proposals(names)


def by_users(names: Names) -> Iterator[Proposal]:
    if code := names.space.code:
        names.mentions += code.of_users(list(names.unnamed()))
    return _proposals(names)


def by_labels(names: Names) -> Iterator[Proposal]:
    """`B, T, C = x.shape` and einops patterns say what to call an axis, but not how long it is."""
    return _proposals(names, is_last=True)


def by_setting(names: Names) -> Iterator[Proposal]:
    """The one field of a config that has a width's size."""
    widths = [d for d in names.unnamed() if d.size > SMALL and d.born in ("weight", "part")]
    settings = set(names.space.code.settings()) if widths and names.space.code else ()
    for dim in widths:
        fields = [f for f, size in settings if size == dim.size and not COUNTS_LAYERS.fullmatch(f)]
        if len(fields) == 1 and dim not in names and not dim.root.flags & DATA:
            if not _callers_name(names, Word(fields[0], dim.size)):
                if name := names.coin(fields[0], dim.size):
                    yield Proposal(dim, name, "it is the only field of a config with this size")


def _is_label(mention: Mention) -> bool:
    """A label, or a letter such as `j` whose value came from who knows where."""
    if isinstance(mention.term, Word) and mention.term.is_label:
        return True
    is_free = {dim.born for dim in mention.dims} <= {"made", "range", "slice"}
    origin = _origin(mention.term) if is_free else None
    return isinstance(origin, Word) and len(origin.text) <= 2 and bool(origin.home)


def _proposals(names: Names, is_last: bool = False) -> Iterator[Proposal]:
    """Only the best group, since what it names may explain the rest.

    Parts go before wholes, and single words before arithmetic and numbers.
    """
    groups: dict[tuple[bool, int, bool], list[Mention]] = {}
    mentions, names.mentions = names.mentions, []
    origins: dict[Term, Term] = {}  # layers that were built alike share their terms

    def origin_of(term: Term) -> Term:
        return origins.get(term) or origins.setdefault(term, _origin(term))

    for mention in [_turned_round(names, mention) for mention in mentions]:
        if not any(map(names.is_open, mention.dims)):
            _bind(names, mention, origin_of(mention.term))
            continue
        names.mentions.append(mention)
        if is_last or not _is_label(mention):
            size = prod([dim.size for dim in mention.dims])
            if mention.term not in origins or size_of_term(mention.term) is None:
                learn(mention.term, size)
            if size_of_term(mention.term) == size:
                turn = _turn(names, mention, origin_of(mention.term))
                groups.setdefault(turn, []).append(mention)
    before = len(names)
    for _, group in sorted(groups.items()):
        for mention in group:
            if sum(map(names.is_open, mention.dims)) == 1:
                yield from _proposal(names, mention, is_last)
            else:
                _bind(names, mention, origin_of(mention.term))
        if len(names) > before:
            return


def _turned_round(names: Names, mention: Mention) -> Mention:
    """Where an axis that has a name was worked out from one that has none, work back."""
    dims, term, location = mention
    if isinstance(term, Arithmetic) and isinstance(term.left, Length):
        if any(map(names.is_open, term.left.dims)) and not any(map(names.is_open, dims)):
            undone = Arithmetic(INVERSE[term.operator], Length(dims), term.right)
            return Mention(term.left.dims, undone, location)
    return mention


def _turn(names: Names, mention: Mention, origin: Term) -> tuple[bool, int, bool]:
    dim, complexity = mention.dims[0], _complexity(origin)
    # Query heads are key heads times copies, but it is the copies that are worked out.
    is_heads = dim.born == "part" and complexity == 0 and dim.root in names.with_copies
    has_own_word = is_heads or (complexity == 0 and dim.root in names.embedded)
    is_whole = len(mention.dims) > 1 or (dim.root in names.wholes and not has_own_word)
    is_second_best = isinstance(origin, Word) and (
        role_of(origin.text) == "kv_heads" or names.sizes.get(origin.text, dim.size) != dim.size
    )
    return is_whole, complexity, is_second_best or dim.born == "repeat"


def _proposal(names: Names, mention: Mention, is_last: bool) -> Iterator[Proposal]:
    dims, term, location = mention
    name, complexity = _spell(names, term, "known"), _complexity(_origin(term))
    if (name is None or not name.names) and len(dims) == 1 and complexity != 1:
        if unused := _unused_name(names, dims[0]):
            yield Proposal(dims[0], unused, "the code gives its size another name", location, True)
            return
    # The `past+seq` that other evidence may yet give says more than a new word for the sum.
    is_sum = dims[0].root in names.wholes and dims[0].root.flags & DATA and dims[0].op >= 0
    if name is None and (is_last or not is_sum or complexity):
        name = _spell(names, term, "new")
    if name is not None:
        if name.text in names.space.sizes:
            names.placed.add(name.text)
        is_guess = names.rests_on_a_guess([dim for part in _lengths(term) for dim in part.dims])
        yield Proposal(names.whole(dims), name, "the code says so", location, is_guess)


def _unused_name(names: Names, dim: Dim) -> Expr | None:
    """A size that the caller named, and that is on no axis, must be for something."""
    name = only_name_of_its_size(names, dim) if dim.born not in ("count", "repeat") else None
    if name is None or name.text in names.placed or name.text in names.space.named:
        return None
    return name if dim.born == "part" or role_of(name.text) not in _PLACED_BY_ATTENTION else None


def _bind(names: Names, mention: Mention, word: Term) -> None:
    """A mention's origin, `word`, stands for the name of its axis wherever else it is used."""
    name = names.of(mention.dims)
    if name and isinstance(mention.term, Word) and isinstance(word, Arithmetic):
        names.code_words.setdefault(product(name).text, mention.term.text)
    if isinstance(word, Word) and word.text and name and not word.is_label:
        is_sure = not names.rests_on_a_guess(mention.dims)
        if is_sure and not any(dim.root.flags & DATA for dim in mention.dims):
            size = prod([dim.size for dim in mention.dims])
            if size > 1 and size_of_term(word) == size and product(name).names:
                names.words.setdefault((word.text, size, word.home), product(name))


def _definition(word: Word) -> Term | None:
    """Unless it is a mere number, or misread."""
    definition = word.definition
    if definition is None or size_of_term(definition) != size_of_term(word):
        return None
    return definition if not word.text or _has_variables(definition) else None


def _origin(term: Term) -> Term:
    while isinstance(term, Word) and (definition := _definition(term)) is not None:
        if isinstance(definition, Arithmetic) and _is_worth_a_word(definition) and term.text:
            break
        term = definition
    return term


def _complexity(origin: Term) -> int:
    return 0 if isinstance(origin, Word | Length) else 1 if _has_variables(origin) else 2


def _has_variables(term: Term | None) -> bool:
    if isinstance(term, Word):
        return bool(term.text) or _has_variables(term.definition)
    if isinstance(term, Arithmetic):
        return _has_variables(term.left) or _has_variables(term.right)
    return isinstance(term, Length)


def _lengths(term: Term | None) -> tuple[Length, ...]:
    while isinstance(term, Word):
        term = term.definition
    if isinstance(term, Arithmetic):
        return _lengths(term.left) + _lengths(term.right)
    return (term,) if isinstance(term, Length) else ()


def _is_worth_a_word(term: Term) -> bool:
    """`head_dim` reads better than `dim/heads`, and `int(dim*ratio)` hides a setting."""
    if not isinstance(term, Arithmetic):
        return isinstance(term, Fraction)
    if _lengths(term):
        return False
    divides = term.operator == "/" and _has_variables(term.right)
    return divides or _is_worth_a_word(term.left) or _is_worth_a_word(term.right)


def _spell(names: Names, term: Term, using: str) -> Expr | None:
    """`using` is "callers" for the caller's names alone, "known" for any so far, or "new"."""
    if isinstance(term, int | Fraction):
        return Expr.of(term) if isinstance(term, int) else Expr([(term, ())])
    if isinstance(term, Length):
        name = names.of(term.dims)
        return None if name is None else product(name)
    if isinstance(term, Word):
        return _spell_word(names, term, using)
    left = _spell(names, term.left, using)
    right = left and _spell(names, term.right, using)
    if left is None or right is None:
        return None
    if term.operator == "/":
        return left.over(right)
    return (
        left * right
        if term.operator == "*"
        else left + right
        if term.operator == "+"
        else left - right
    )


def _spell_word(names: Names, word: Word, using: str) -> Expr | None:
    size, definition = size_of_term(word), _definition(word)
    if not isinstance(size, int):
        return None
    if not word.text:
        return None if definition is None else _spell(names, definition, using)
    if isinstance(definition, Word | Length):
        name = _spell(names, definition, "callers")
        if name or using == "callers":
            return name or _callers_name(names, word)
    if name := _callers_name(names, word):
        return name
    if definition is not None:
        is_kept = _is_worth_a_word(definition)
        name = _spell(names, definition, "callers" if is_kept else using)
        if name and isinstance(definition, Arithmetic):
            names.code_words.setdefault(name.text, word.text)
        if name or not (is_kept or using == "new") or _lengths(definition):
            return name
    name = names.words.get((word.text, size, word.home))
    if name is None:
        return names.coin(word.text, size, word.home) if using == "new" else None
    return name if using != "callers" or name.names <= names.space.sizes.keys() else None


def _callers_name(names: Names, word: Word) -> Expr | None:
    """The caller's name for the same thing: `n_heads` for `num_attention_heads`."""
    size, role = size_of_term(word), role_of(word.text)
    same_size = names.with_size(size) if isinstance(size, int) else []
    fitting = [name for name in same_size if name in (word.text, usual_name_of(word.text))]
    if role and not word.is_label:
        fitting = fitting or [name for name in same_size if role_of(name) == role]
    return Expr.of(fitting[0]) if len(fitting) == 1 else None

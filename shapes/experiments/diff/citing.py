"""From suspect steps to lines, with the lines that made no tensor: callers, and plain numbers."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from shapes.common.bindings import Binding, bindings_of, lines_reading, names_read, reads_a_size
from shapes.common.frames import is_citable
from shapes.common.source import Location, expression_at, source_of
from shapes.experiments.diff.results import Suspect
from shapes.experiments.diff.suspects import Blamed
from shapes.experiments.diff.tape import Node, Tape

MAX_SUSPECTS = 14
_WITH_VARIABLES = 3  # of the first suspect steps


_ONLY_THIS_CALL = "the difference shows in this call, and not in another"
_NOT_NEEDED = "the next steps need another tensor than this call makes"


class Citer:
    def __init__(
        self, tape: Tape, vouched: Collection[Node], cleared: Collection[Node] = ()
    ) -> None:
        """`cleared` came out right after a graft, which may have hidden a fault of their line."""
        self._tape, self._right = tape, vouched
        self._right_lines: set[Location] = set()
        # For each expression that has given a right result, the callers for which it did.
        self._right_for: dict[tuple[Location, int], dict[Node, tuple[Location, ...]]] = defaultdict(
            dict
        )
        self._tensor_lines: set[Location] = set()
        for node in tape.nodes:
            if node.site is not None:
                self._tensor_lines.update(node.site.stack)
                if node in vouched or node in cleared:
                    self._right_lines.add(node.site.location)
                    self._right_for[node.site.location, node.site.offset][node] = node.site.callers

    def lines(self, steps: Iterable[Blamed]) -> list[Suspect]:
        main: list[Suspect] = []
        rest: list[Suspect] = []
        unlikely: list[Suspect] = []
        seen: set[Location] = set()
        certain = 0  # how many of `main` go before any of the rest
        for step in steps:
            site = step.node.site
            if site is None or (site.location in seen and len(seen) > _WITH_VARIABLES):
                continue
            if step.is_unlikely:
                unlikely.append(Suspect(site.location, step.note, "near"))
                continue
            before, after = self._variables(step) if len(seen) <= _WITH_VARIABLES else ([], [])
            main = distinct([*main, *before, *self._own_lines(step)])
            rest += after
            rest += [Suspect(line, "the call that leads there") for line in site.callers[:1]]
            if not seen and (step.setting or step.is_wrong) and after and not step.node.parents:
                certain = len(main)  # a wrong constant has only its variables left to blame
            seen.add(site.location)
            if len(seen) == MAX_SUSPECTS:
                break
        certain = certain or 3
        return distinct([*main[:certain], *_alternating(rest, main[certain:]), *unlikely])

    def _own_lines(self, step: Blamed) -> Iterator[Suspect]:
        """A helper that is right when called from elsewhere was probably called wrongly."""
        site = step.node.site
        assert site is not None
        right_for = self._right_for.get((site.location, site.offset), {})
        others = {
            stack
            for node, stack in right_for.items()
            if node.site is not site and (step.is_another or node in self._right)
        }
        others -= {site.callers} if step.is_another else set()
        between = []
        if step.user and step.user.site:  # its line in the function that calls both
            pairs = zip(reversed(step.user.site.stack), reversed(site.stack), strict=False)
            between = [
                Suspect(own, "that tensor is used here") for own, other in pairs if own != other
            ]
        if step.user and step.user.location and not step.node.is_float:  # a mask, read either way
            between = [Suspect(step.user.location, "that tensor is used here")]
        if others and site.callers not in others:
            for depth, caller in enumerate(site.callers):
                if all(other[: depth + 1] != site.callers[: depth + 1] for other in others):
                    note = _NOT_NEEDED if step.is_another else _ONLY_THIS_CALL
                    yield Suspect(caller, note)
                    yield from between[:1]
                    break
        elif step.operand is not None and (step.operand.site or step.operand.is_input):
            # An argument that the function nowhere uses rightly was the wrong one to pass.
            users = [u.site for u in step.operand.users if u.site and u in self._right]
            maker = step.operand.site
            if (maker is None or maker.call is not site.call) and site.callers:
                if not any(user.stack[-len(site.callers) :] == site.callers for user in users):
                    yield Suspect(site.callers[0], "this passes an operand that does not fit")
        elif any(node.site is not site and node in self._right for node in right_for):
            yield from between[:1]  # no step is missing from a line that was right a round before
        yield Suspect(
            site.location, step.note, "shown" if step.setting or step.is_wrong else "ranked"
        )
        yield from between[:1]

    def _variables(self, step: Blamed) -> tuple[list[Suspect], list[Suspect]]:
        """The lines that set the step's plain numbers: those to name before it, and the others."""
        site = step.node.site
        assert site is not None
        expression = expression_at(site.code, site.offset) or source_of(
            site.location.file
        ).statement(site.line)
        if expression is None:
            return [], []
        bindings = bindings_of(expression, site.stack, lambda at: at not in self._tensor_lines)
        if site.code.co_name == "<lambda>":  # its parameters are not the variables around it
            bindings = [
                b for b in bindings if not b.through and b.name not in site.code.co_varnames
            ]
        direct = _bare_operands(expression)
        # The number is wrong, and the line does nothing to it but pass it on.
        is_number_wrong = step.setting or (
            (step.is_wrong or step.is_another) and not step.node.parents
        )
        causes: list[Binding] = []
        for binding in bindings:
            is_next = binding.through in causes if binding.through else binding.name in direct
            if is_number_wrong and is_next and self._may_be_the_cause(binding, step):
                causes.append(binding)
        passes_on = [
            b
            for b in causes
            if isinstance(b.value, ast.Name) and any(c.through is b for c in causes)
        ]
        first = [b for b in causes if b not in passes_on][:1]
        others = [b for b in bindings if b not in first and (b in causes or not b.is_argument)]
        # A line that was right the first time round goes wrong by what the loop changes.
        was_right = site.location in self._right_lines
        others.sort(
            key=lambda b: (
                b not in causes,
                not (was_right and _is_update(b)),
                reads_a_size(b.value),
            )
        )
        return [_sets(b) for b in first], [_sets(b) for b in others[:4]]

    def _may_be_the_cause(self, binding: Binding, step: Blamed) -> bool:
        if not _is_arithmetic(binding.value):  # it may make a tensor, in a branch that did not run
            return False
        if binding.is_argument:
            return isinstance(binding.value, ast.Name) or step.node.location in self._right_lines
        if reads_a_size(binding.value):
            # A size that is read rightly may still be used wrongly, as `d` for `d ** 0.5`.
            sizes = {size for node in self._tape.nodes if node.is_input for size in node.shape}
            is_unpacked = isinstance(binding.value, ast.Attribute)
            if is_unpacked or (step.setting and step.setting.now not in sizes):
                return False
        own = step.node.location
        return all(line == own or line not in self._right_lines for line in lines_reading(binding))


def _bare_operands(expression: ast.AST) -> list[str]:
    """The variables that a call or an operator takes as they are."""
    parts = list(ast.iter_child_nodes(expression))
    for part in parts:
        if isinstance(part, ast.keyword | ast.List | ast.Tuple | ast.Slice):
            parts += ast.iter_child_nodes(part)
    bare = (p for p in parts if isinstance(p, ast.Name | ast.Attribute))
    return [name for part in bare for name in names_read(part) if name == ast.unparse(part)]


def _is_arithmetic(value: ast.AST) -> bool:
    if reads_a_size(value):
        return True
    if isinstance(value, ast.Slice):
        return False
    if isinstance(value, ast.Call):
        name = ast.unparse(value.func)
        is_plain = name in ("int", "float", "min", "max", "abs", "round") or name.startswith(
            "math."
        )
        return is_plain and all(map(_is_arithmetic, value.args))
    return all(map(_is_arithmetic, ast.iter_child_nodes(value)))


def _is_update(binding: Binding) -> bool:
    statement = source_of(binding.location.file).statement(binding.location.line)
    return isinstance(statement, ast.AugAssign) or binding.name in names_read(binding.value)


def _sets(binding: Binding) -> Suspect:
    verb = "passes" if binding.is_argument else "sets"
    return Suspect(binding.location, f"this {verb} {binding.name}, which a suspect step uses")


def _alternating(first: list[Suspect], second: list[Suspect]) -> Iterator[Suspect]:
    first = distinct(first)
    for rank in range(max(len(first), len(second))):
        yield from (each[rank] for each in (first, second) if rank < len(each))


def distinct(suspects: Iterable[Suspect]) -> list[Suspect]:
    found: dict[Location, Suspect] = {}
    for suspect in suspects:
        if is_citable(suspect.location.file):
            found.setdefault(suspect.location, suspect)
    return list(found.values())[:MAX_SUSPECTS]

"""How a module was built: its `__init__`, read with the arguments that its parent passed."""

import ast
import inspect
import re
import sys
from collections.abc import Hashable, Iterator, Mapping
from inspect import CO_VARARGS
from itertools import takewhile
from types import FunctionType
from typing import Any, NamedTuple

from torch import nn

from shapes.common.source import expression_at, source_of
from shapes.tracer.algebra.terms import Word, is_term
from shapes.tracer.reading.expressions import GAP, Made
from shapes.tracer.reading.functions import END, Binding, Function, function_of, start_of
from shapes.tracer.reading.scopes import Scope
from shapes.tracer.reading.watching import PLAIN, UNKNOWN, Instance, Visit

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_LONGEST_SEARCH = 12
_IS_AN_INDEX = re.compile(r"idx|index|(^|_)id$")
_Caller = tuple[Scope, ast.Call, int]  # and how many parameters come before its arguments


class Construction(NamedTuple):
    scope: Scope
    call: ast.Call
    cls: type | None  # None where a variable holds it, as with `norm_layer(dim)`


class Reading:
    """The scopes of one run."""

    def __init__(self) -> None:
        self._constructors: dict[Instance, list[Scope]] = {}
        self._constructions: dict[Instance, Construction | None] = {}
        self._fields: dict[tuple[Instance, str], Any] = {}
        self._calls_under: dict[Instance, list[Construction]] = {}
        self._firsts: dict[Hashable, Instance] = {}  # by instance, and by what makes two alike

    def scope(
        self, function: Function, namespace: Mapping[str, Any], instance: Instance | None = None
    ) -> Scope:
        return Scope(function, namespace, instance, self.field)

    def of_visit(self, visit: Visit | None, now: int) -> Scope | None:
        """A call that ran in the block, as it was at the op `now`. A lambda shares its home's."""
        while visit is not None and visit.plan.code.co_name == "<lambda>":
            visit = _enclosing(visit)
        if visit is None or visit.plan.function is None:
            return None
        scope = self.scope(visit.plan.function, visit.namespace)
        scope.snapshots, scope.now = visit.snapshots, now
        scope.link = lambda: self._link(scope, visit, now)
        return scope

    def _link(self, scope: Scope, visit: Visit, now: int) -> None:
        """Find the call that started `visit`, and the function that its free variables are in."""
        caller, code = self.of_visit(visit.caller, now), visit.plan.code
        if caller and visit.caller:
            call = expression_at(visit.caller.plan.code, visit.called_at)
            if isinstance(call, ast.Call):
                callee = caller.read(call.func)
                is_method = scope.function.positional[:1] == ["self"]
                if isinstance(callee, Instance):
                    is_direct = getattr(inspect.unwrap(callee.cls.forward), "__code__", 0) is code  # type: ignore[attr-defined]
                else:
                    is_direct = ast.unparse(call.func).rpartition(".")[2] == code.co_name
                if is_direct:
                    scope.pass_arguments(caller, call, skipped=is_method)
        if code.co_freevars and (home := self.of_visit(outer := _enclosing(visit), now)) and outer:
            scope.enclosing = (home, (code.co_firstlineno, 0))

    def field(self, instance: Instance, name: str) -> Any:
        """An attribute of a module. A number comes with the expression that `__init__` gave it."""
        if (instance, name) not in self._fields:
            real = instance.fields.get(name, UNKNOWN)
            first = self._firsts.get(instance, instance)  # if a weight has led to one
            if first is not instance and type(real) is int and first.fields.get(name) == real:
                return self.field(first, name)
            self._fields[instance, name] = Word(name, real) if type(real) is int else UNKNOWN
            self._fields[instance, name] = self._field(instance, name, real)
        return self._fields[instance, name]

    def _field(self, instance: Instance, name: str, real: Any) -> Any:
        if real is UNKNOWN:  # a class attribute, a property, or something that was not noted
            real = inspect.getattr_static(instance.cls, name, UNKNOWN)
            if type(real) is not int:
                return Word(name)
        scopes = self.constructors(instance) if type(real) in (int, tuple) else []
        for scope in scopes:
            bindings, is_sure = scope.reaching(f"self.{name}", END)
            if bindings:
                value = scope.bound_value(bindings[0]) if is_sure else UNKNOWN
                return scope.named(f"self.{name}", value, real)
        return Scope.wrapped(real, name)

    def tensor(self, instance: Instance, name: str) -> tuple[Scope, Binding, Made] | None:
        """How `__init__` made a parameter or a buffer."""
        for scope in self.constructors(instance):
            bindings, _ = scope.reaching(f"self.{name}", END)
            made = [(b, value) for b in bindings if isinstance(value := scope.bound_value(b), Made)]
            if len(made) == 1:
                return scope, *made[0]
        return None

    def first_like(self, instance: Instance) -> Instance:
        """The first module that was built as this one was, such as layer 0's for layer 5's."""
        if instance not in self._firsts:
            place: Hashable = instance
            if (parent := instance.parent) is not None and parent.cls not in _CONTAINERS:
                place = (self.first_like(parent), instance.attribute)
            elif parent is not None and (made := self.construction(instance)):
                place = (self.first_like(parent), made.call)
            likeness = (place, instance.cls, *_settings(instance))
            self._firsts[instance] = self._firsts.setdefault(likeness, instance)
        return self._firsts[instance]

    def constructors(self, instance: Instance) -> list[Scope]:
        """The `__init__` of its class, and then those of its bases that this calls."""
        if instance not in self._constructors:
            scopes = self._constructors[instance] = []
            construction = self.construction(instance)
            caller = construction and (construction.scope, construction.call, 1)
            for cls in takewhile(lambda cls: cls is not nn.Module, instance.cls.__mro__):
                if "__init__" not in vars(cls):
                    continue
                init = _as_written(vars(cls)["__init__"])
                if not (function := hasattr(init, "__code__") and function_of(init.__code__)):
                    caller = None
                    continue
                scopes.append(scope := self.scope(function, init.__globals__, instance))
                scope.built_by = construction.call if construction else instance.attribute
                if caller:
                    scope.pass_arguments(*caller)
                caller = _base_call(scope, caller)
        return self._constructors[instance]

    def construction(self, instance: Instance) -> Construction | None:
        """The call that made `instance`, found by its class among those under its attribute."""
        if instance not in self._constructions:
            self._constructions[instance] = None
            top = instance
            while top.parent is not None and top.parent.cls in _CONTAINERS:
                top = top.parent
            if top not in self._calls_under:
                self._calls_under[top] = list(self._under(top))
            found = self._calls_under[top]
            typed = [c for c in found if c.cls is instance.cls]
            if len(typed) > 1:  # a loop makes them in the same order each time round
                alike = [each for each in _contents(top) if each.cls is instance.cls]
                typed = _one_round(typed, len(alike))
                typed = [typed[alike.index(instance) % len(typed)]] if typed else []
            elif not typed:
                typed = [c for c in found if c.cls is None]
                others = {each.cls for each in _contents(top)} - {c.cls for c in found}
                typed = typed if len(others) == 1 else []
            self._constructions[instance] = typed[0] if len(typed) == 1 else None
        return self._constructions[instance]

    def _under(self, top: Instance) -> Iterator[Construction]:
        if top.parent is not None:
            for scope in self.constructors(top.parent):
                yield from _held_by(scope, f"self.{top.attribute}", END, 0)
                if issubclass(top.parent.cls, _CONTAINERS):
                    for call in scope.function.base_calls:
                        for argument in call.args:
                            yield from _constructions(scope, argument, 0)
        elif top.called_from and top.cls.__module__.startswith(("torch.", "einops.")):
            visit, offset = top.called_from
            running = expression_at(visit.plan.code, offset)
            if isinstance(running, ast.Call) and (caller := self.of_visit(visit, sys.maxsize)):
                yield from _constructions(caller, running.func, 0)

    def count(self, scope: Scope, node: ast.expr, depth: int = 0) -> Any:
        """How many items the list `node` has, if one loop made them."""
        name = scope.function.variable(node)
        match node:
            case _ if depth > _LONGEST_SEARCH:
                pass
            case ast.List(items) | ast.Tuple(items) if items and GAP not in scope.items(items):
                return len(scope.items(items))
            case ast.BinOp(ast.List([_]), ast.Mult(), times):
                return scope.read(times)
            case ast.Call(ast.Name("range")):
                return scope.range_length(node)
            case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]) if not loop.ifs:
                return self.count(scope, loop.iter, depth + 1)
            case ast.Call(_, [inner]) if not scope.helper(node):  # list, enumerate, ModuleList
                return self.count(scope, inner, depth + 1)
            case ast.Attribute(owner, attribute) if isinstance(held := scope.read(owner), Instance):
                for init in self.constructors(held):
                    if f"self.{attribute}" in init.function.bindings:
                        return self._count_in(init, f"self.{attribute}", depth)
            case ast.Name() if name:
                return self._count_in(scope, name, depth)
        return UNKNOWN

    def _count_in(self, scope: Scope, name: str, depth: int) -> Any:
        function = scope.function
        for addition in function.additions.get(name, ())[:1]:
            loop = addition.blocks[-1] if addition.blocks else None
            return self.count(scope, loop.test, depth + 1) if loop and loop.test else UNKNOWN
        for binding in function.bindings.get(name, ())[:1]:
            count = self.count(scope, binding.value, depth + 1) if binding.value else UNKNOWN
            return count if is_term(count) else UNKNOWN
        return UNKNOWN


def _settings(instance: Instance) -> Iterator[object]:
    """Its attributes, as far as they tell it from a like module. A layer's own number does not."""
    outer = instance
    while outer.parent is not None and not outer.attribute.isdigit():
        outer = outer.parent
    for name, value in instance.fields.items():
        if type(value) is tuple:
            yield name, *[item for item in value if type(item) in PLAIN]
        elif type(value) not in PLAIN:
            yield name, type(value)
        elif not (str(value) == outer.attribute and _IS_AN_INDEX.search(name)):
            yield name, value


def _one_round(calls: list[Construction], count: int) -> list[Construction]:
    """The calls that made `count` modules. Where `if` offers several, those that add up."""
    if len({ast.dump(each.call) for each in calls}) == 1:
        return calls[:1]
    if count % len(calls) == 0:
        return calls
    branches: dict[object, list[Construction]] = {}
    for each in calls:
        source = source_of(each.scope.function.code.co_filename)
        branches.setdefault(source.statement_lines(each.call.lineno), []).append(each)
    fitting = [branch for branch in branches.values() if len(branch) == count]
    return fitting[0] if len(fitting) == 1 else []


def _enclosing(visit: Visit) -> Visit | None:
    """The running call of the function in whose text that of `visit` stands."""
    name, outer = visit.plan.code.co_qualname, visit.caller
    home = name.rpartition(".<locals>.")[0] or "<module>"
    while outer is not None and (
        outer.plan.code.co_qualname != home
        or outer.plan.code.co_filename != visit.plan.code.co_filename
    ):
        outer = outer.caller
    return outer


def _as_written(init: Any) -> Any:
    """A class decorator may have put in an `__init__` of its own, which calls the class's."""
    init = inspect.unwrap(init)
    if isinstance(init, FunctionType) and init.__code__.co_flags & CO_VARARGS:
        inner = inspect.getclosurevars(init).nonlocals.values()
        wrapped = [f for f in inner if isinstance(f, FunctionType) and "init" in f.__name__]
        return _as_written(wrapped[0]) if len(wrapped) == 1 and wrapped[0] is not init else init
    return init


def _base_call(scope: Scope, own: _Caller | None) -> _Caller | None:
    """The call that gives a base class's `__init__` its arguments. `own` gave them to `scope`."""
    if len(scope.function.base_calls) != 1:
        return None
    (call,) = scope.function.base_calls
    skipped = int(isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call))
    passes_all_on = call.args and isinstance(call.args[-1], ast.Starred)
    if own and passes_all_on and len(scope.function.defaults) == 1:
        return own[0], own[1], skipped + len(call.args) - 1
    return scope, call, skipped


def _contents(instance: Instance) -> Iterator[Instance]:
    if instance.cls not in _CONTAINERS:
        yield instance
    else:
        for child in instance.fields.values():
            yield from _contents(child) if isinstance(child, Instance) else ()


def _held_by(scope: Scope, name: str, at: tuple[int, int], depth: int) -> Iterator[Construction]:
    bindings, _ = scope.reaching(name, at)
    additions = scope.function.additions.get(name, ())
    added = [each for each in additions if scope.has_run(each.blocks, END) is not False]
    for binding in (*bindings[::-1], *added):
        if binding.value is not None:
            yield from _constructions(scope, binding.value, depth + 1)
    if not bindings and name in scope.arguments:
        yield from _constructions(*scope.arguments[name], depth + 1)


def _constructions(scope: Scope, node: ast.expr, depth: int) -> Iterator[Construction]:
    """The calls that may have made the modules in `node`, in the order of the text."""
    if depth > _LONGEST_SEARCH:
        return
    inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if name := scope.function.variable(node):
        yield from _held_by(scope, name, start_of(node), depth)
        return
    if isinstance(node, ast.IfExp):
        truth = scope.truth(node.test)
        inner = [node.body, node.orelse] if truth is None else [node.body if truth else node.orelse]
    elif isinstance(node, ast.Call):
        callee = scope.read(node.func)
        if isinstance(callee, type) and issubclass(callee, nn.Module) and callee not in _CONTAINERS:
            yield Construction(scope, node, callee)
            return
        if (helper := scope.helper(node)) and not helper.function.code.co_flags & CO_VARARGS:
            for result, _ in helper.results():
                yield from _constructions(helper, result.value, depth + 1) if result.value else ()
            return
        if isinstance(callee, Word) and _is_local(scope, node.func):
            yield Construction(scope, node, None)
            return
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        inner = [*receiver, *node.args, *(keyword.value for keyword in node.keywords)]
    for child in inner:
        yield from _constructions(scope, child, depth)


def _is_local(scope: Scope, node: ast.expr) -> bool:
    name = scope.function.variable(node)
    return name in scope.function.defaults or name in scope.function.bindings

"""Which line of whose code is running.

No frame is kept, since a frame keeps its tensors alive. A frame's id may be reused by the next
call, so a call is the same one only while its instructions move forward or round a loop.
"""

import dis
import inspect
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Protocol

import torch

from shapes.common.frames import folders_of, owner_of
from shapes.common.source import Location
from shapes.tracer.algebra.axes import Entity
from shapes.tracer.construction import frames_from
from shapes.tracer.graph import Site
from shapes.tracer.results import Call

# What a frame is to the reader.
USER, INLINE, WRAPPER, LIBRARY, SEE_THROUGH, MODULE_CALL, EINSUM = range(7)
_OWN_CALL = (USER, WRAPPER)


# einops decides nothing of its own: its ops are what the user's pattern says.
_SEE_THROUGH = folders_of("shapes.tracer", "einops")
_CALL_WRAPPER = torch.nn.Module._wrapped_call_impl.__code__
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_HOOKS = ("__torch_function__", "__torch_dispatch__")


class _Code(Entity):
    code: CodeType  # held so that its id stays its own
    kind: int
    loops: tuple[tuple[int, int], ...]
    places: dict[int, tuple[int, bool]] = {}  # by offset: its line, and whether a loop holds it

    def loops_over(self, first: int, last: int) -> bool:
        return any(start <= first and last <= end for start, end in self.loops)


_codes: dict[int, _Code] = {}  # by id, since hashing a code object is slow


def describe_code(code: CodeType) -> _Code:
    if (known := _codes.get(id(code))) is None:
        kind = _kind(code)
        jumps = dis.get_instructions(code) if kind <= WRAPPER else ()
        loops = tuple(
            (jump.argval, jump.offset)
            for jump in jumps
            if "BACKWARD" in jump.opname and "NO_INTERRUPT" not in jump.opname
        )
        known = _codes[id(code)] = _Code(code, kind, loops)
    return known


def _kind(code: CodeType) -> int:
    file = code.co_filename
    if code is torch.nn.Module._call_impl.__code__:
        return MODULE_CALL
    if code is torch.functional.einsum.__code__:
        return EINSUM
    if file.startswith(_SEE_THROUGH) or code.co_name in _HOOKS:
        return SEE_THROUGH
    if owner_of(file) == "library":
        return LIBRARY
    if code.co_name in _COMPREHENSIONS:
        return INLINE
    passes_all_on = code.co_flags & inspect.CO_VARARGS and code.co_flags & inspect.CO_VARKEYWORDS
    return WRAPPER if passes_all_on and (code.co_freevars or code.co_name == "__call__") else USER


def _module_of(call: FrameType) -> Any:
    """Reading a frame's variables copies them all, and torch's wrapper round the call has few."""
    wrapper = call.f_back
    return (wrapper if wrapper and wrapper.f_code is _CALL_WRAPPER else call).f_locals["self"]


class _Open(Entity, gc=False):
    """A call that was on the stack at the last op."""

    frame: int
    code: _Code
    module: int
    offset: int
    call: Call
    callers: tuple[Location, ...]
    next_mark: int


class Listener(Protocol):
    """`entered` and `moved` return the offset at which to be told again. Going back is told too."""

    def entered(self, frame: FrameType, call: Call, called_at: int) -> int: ...

    def moved(self, frame: FrameType, call: Call) -> int: ...

    def met_model(self, model: torch.nn.Module, caller: Call | None, called_at: int) -> None: ...


class Stack:
    def __init__(self, entered: FrameType, listener: Listener) -> None:
        self.calls: list[Call] = []
        self.einsum: FrameType | None = None  # set by `site`; the caller takes it away
        self._listener = listener
        self._outside = {id(frame): id(frame.f_code) for frame in frames_from(entered)}
        self._open: list[_Open] = []
        self._paths: dict[int, tuple[weakref.ref[Any], str | None]] = {}
        self._last: Site | None = None
        self._last_frame = (0, 0, 0)  # its id, its code's, and where its caller stood
        self._last_place = (0, 0, 0)  # within that frame

    def site(self, frame: FrameType) -> Site:
        """Where the op that `frame` is running came from. The same object for the same place."""
        modules: tuple[Any, ...] = ()  # torch's own, below the user's frame; outermost first
        in_library = False
        inline: FrameType | None = None
        while True:
            code = _codes.get(id(frame.f_code)) or describe_code(frame.f_code)
            kind, caller = code.kind, frame.f_back
            if kind in _OWN_CALL or caller is None:
                break
            if kind == INLINE:
                inline = inline or frame
            elif kind != SEE_THROUGH and inline is None:
                in_library = True
                if kind == MODULE_CALL:
                    modules = (_module_of(frame), *modules)
                elif kind == EINSUM and self.einsum is None:
                    self.einsum = frame
            frame = caller
        offset = own_offset = frame.f_lasti
        if inline is not None:
            offset = inline.f_lasti
        this_frame = (id(frame), id(code), caller.f_lasti if caller else 0)
        place = (offset, id(inline) if inline else 0, id(modules[-1]) if modules else 0)
        if this_frame != self._last_frame or self._last is None:
            now = self._enter(frame)
        elif place == self._last_place:
            return self._last
        elif own_offset > (now := self._open[-1]).offset:
            now.offset = own_offset
            if own_offset >= now.next_mark:
                now.next_mark = self._listener.moved(frame, now.call)
        else:
            now = self._enter(frame)
        path = now.call.module
        for module in modules:
            path = self._path(module, path, now)
        if inline is not None:
            running, line, in_loop = inline.f_code, inline.f_lineno, True
        else:
            if offset not in code.places:
                code.places[offset] = frame.f_lineno, code.loops_over(offset, offset)
            running, (line, in_loop) = code.code, code.places[offset]
        site = Site(now.call, line, running, offset, path, in_library, in_loop, now.callers)
        self._last, self._last_frame, self._last_place = site, this_frame, place
        return site

    def modules(self) -> Iterator[tuple[str, torch.nn.Module]]:
        """Every model that was called and is still alive, and its submodules, with their paths."""
        for reference, path in self._paths.values():
            if (module := reference()) is not None:
                yield path or "", module

    def _enter(self, innermost: FrameType) -> _Open:
        """Bring the open calls up to date with the real stack."""
        frames, opened = self._user_frames(innermost), self._open
        depth = 0
        for known in opened[: len(frames)]:
            frame, code, modules = frames[depth]
            if known.frame != id(frame) or known.code is not code:
                break
            if known.module != (id(modules[-1]) if modules else 0):
                break
            offset = frame.f_lasti
            is_back = offset < known.offset
            if is_back and depth and not code.loops_over(offset, known.offset):
                break
            depth += 1
            if offset != known.offset:
                known.offset = offset
                if is_back or offset >= known.next_mark:
                    known.next_mark = self._listener.moved(frame, known.call)
                break
        del opened[depth:]
        for i in range(depth, len(frames)):
            self._begin(*frames[i], frames[i - 1][0].f_lineno if i else 0)
        return opened[-1]

    def _begin(self, frame: FrameType, code: _Code, modules: tuple[Any, ...], line: int) -> None:
        """A new call, which the innermost open one made at `line`."""
        outer = self._open[-1] if self._open else None
        if outer is None:
            parent, path, called_at, callers = None, "", 0, tuple[Location, ...]()
        else:
            parent, path, called_at = outer.call.index, outer.call.module, outer.offset
            callers = (Location(outer.call.file, line), *outer.callers)
        for module in modules:
            path = self._path(module, path, outer)
        own = code.code
        file, name, first_line = own.co_filename, own.co_qualname, own.co_firstlineno
        call = Call(len(self.calls), parent, line, file, name, first_line, path)
        self.calls.append(call)
        next_mark = self._listener.entered(frame, call, called_at)
        module = id(modules[-1]) if modules else 0
        self._open.append(_Open(id(frame), code, module, frame.f_lasti, call, callers, next_mark))

    def _user_frames(self, innermost: FrameType) -> list[tuple[FrameType, _Code, tuple[Any, ...]]]:
        """Each with the modules whose call led into it. Both are outermost first."""
        frames = []
        modules: tuple[Any, ...] = ()
        inner, inner_code, outside = innermost, describe_code(innermost.f_code), self._outside
        frame = None if outside.get(id(inner)) == id(inner_code.code) else inner.f_back
        while frame is not None:
            code = _codes.get(id(frame.f_code)) or describe_code(frame.f_code)
            if (kind := code.kind) <= WRAPPER:
                is_outside = outside.get(id(frame)) == id(code.code)
                if kind == USER or is_outside:
                    frames.append((inner, inner_code, modules))
                    inner, inner_code, modules = frame, code, ()
                    if is_outside:
                        break
            elif kind == MODULE_CALL:
                modules = (_module_of(frame), *modules)
            frame = frame.f_back
        frames.append((inner, inner_code, modules))
        frames.reverse()
        return frames

    def _path(self, module: torch.nn.Module, outer: str, caller: _Open | None) -> str:
        """A module that is nobody's registered child counts as part of the one that called it."""
        known = self._paths.get(id(module))
        if known is not None and known[0]() is module:
            return outer if known[1] is None else known[1]
        if "_orig_mod" in module._modules:  # torch.compile's wrapper, which is no part of the model
            return outer
        for path, child in module.named_modules(prefix=outer):
            self._paths[id(child)] = (weakref.ref(child), None if child is module else path)
        call, offset = (caller.call, caller.offset) if caller else (None, 0)
        self._listener.met_model(module, call, offset)
        return outer

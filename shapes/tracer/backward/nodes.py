"""Autograd's nodes as they are made: which ops each is for, and which tensors it saved.

The recorder sits below autograd, so a result gets its node only after the recorder has returned
it. Each result is therefore held until the next op, and looked at then. Saved-tensor hooks would be
simpler, but they turn off autograd's check for in-place changes and displace the user's own.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from threading import get_ident
from typing import Any, NamedTuple

import torch
from torch import Tensor

from shapes.tracer.graph import Op, Storage, Value

# The kernels that a node stands for: mostly one, and all of `forward` for a custom function.
Origin = list[Op]

# Under any dispatch mode torch uses another formula for these, so they are left untraced.
_ROUND_DIFFERENTLY = ("ProdBackward0", "ProdBackward1", "CumprodBackward0")

_MOST_NODES_AFTER = 3  # a write into a view gets its nodes after its kernel has run

next_number = torch._C._autograd._get_sequence_nr  # each thread numbers its own nodes


class Saved(NamedTuple):
    """A storage that is kept for the backward pass."""

    value: Value  # the view of it that was saved
    nbytes: int  # of the whole storage
    by: Op


@dataclass(slots=True)
class _Thread:
    number: int  # of the next node
    latest: range = range(0)  # the nodes that were made for the latest origin
    origin: Origin = field(default_factory=list)
    unmarked: dict[int, Origin] = field(default_factory=dict)
    held: Sequence[Tensor] = ()
    # Any of the results inside a custom function may be the one that it returns.
    inside: list[weakref.ref[Tensor]] = field(default_factory=list)


class Nodes:
    def __init__(self, known: Callable[[Tensor], Value | None]) -> None:
        self.saved: dict[Storage, Saved] = {}
        self.idle_at = -1  # while this is the next node's number, there is nothing to follow
        self._known = known
        self._key = object()  # in a node's metadata; traces may be nested
        self._entered = _Thread(0)
        self._threads: dict[int, _Thread] = {}

    def open(self) -> None:
        self._threads[get_ident()] = self._entered = _Thread(next_number())

    def origin_of(self, node: Any) -> Origin | None:
        """None for a node from before the trace. Under torch.func only its number is seen."""
        marked: Origin | None = node.metadata.get(self._key)
        return marked or self._entered.unmarked.get(node._sequence_nr())

    def after(self, kernel: Op, results: Sequence[Tensor]) -> None:
        """Autograd makes an op's node just before the kernel runs."""
        number, thread = next_number(), self._threads.get(get_ident())
        if thread is None:
            thread = self._threads[get_ident()] = _Thread(number - torch.is_grad_enabled())
        self.idle_at = -1
        if number != thread.number:
            thread.latest, thread.number = range(thread.number, number), number
            thread.origin, thread.held = [kernel], results
            thread.unmarked.update(dict.fromkeys(thread.latest, thread.origin))
        elif thread.unmarked and any(each in thread.unmarked for each in thread.latest):
            first = thread.origin[0]
            goes_on = kernel.site is first.site or not torch.is_grad_enabled()
            if not goes_on or kernel.phase != first.phase:
                return
            thread.origin.append(kernel)
            thread.held = results
        else:
            if thread is self._entered and not (thread.held or thread.inside):
                self.idle_at = number
            return
        if not torch.is_grad_enabled():
            thread.inside += map(weakref.ref, results)

    def mark(self) -> None:
        """Look at the results of the last op, and let them go."""
        thread = self._threads.get(get_ident())
        if thread is not None and (thread.held or thread.inside):
            self._mark(thread, is_outside=torch.is_grad_enabled())

    def mark_forward(self) -> None:
        """The same for the traced thread, which now waits for a backward pass or has ended."""
        if self._entered.held or self._entered.inside:
            self._mark(self._entered, is_outside=True)

    def _mark(self, thread: _Thread, is_outside: bool) -> None:
        results, thread.held = [*thread.held], ()
        if is_outside:  # of any custom function
            results += [tensor for each in thread.inside if (tensor := each()) is not None]
            thread.inside.clear()
        # Reading a node raises if it was freed, or if its view may no longer be used.
        with torch._C.DisableTorchFunction(), suppress(RuntimeError):
            nodes = [result.grad_fn for result in results]
            while nodes:
                node: Any = nodes.pop()
                if node is not None and (origin := self._claim(node, thread)):
                    node.metadata[self._key] = origin
                    if node.name() in _ROUND_DIFFERENTLY:
                        node.register_prehook(self._step_aside)
                    if origin[0].phase == "forward":
                        for tensor in _saved_by(node):
                            self.keep(tensor, origin[-1])
                    if thread.unmarked or origin[-1].signature.writes:
                        nodes += [earlier for earlier, _ in node.next_functions]

    def keep(self, tensor: Tensor, by: Op) -> None:
        value = self._known(tensor)  # None for a Python number that autograd wrapped
        if value is not None and value.storage not in self.saved:
            is_plain = torch._C._has_storage(tensor) and not tensor.is_nested
            nbytes = tensor.untyped_storage().nbytes() if is_plain else value.nbytes
            self.saved[value.storage] = Saved(value, nbytes, by)

    def close(self) -> None:
        self.mark_forward()
        self._threads.clear()

    def _step_aside(self, gradients: object) -> None:
        """Take the recorder off for one node. Autograd restores the modes before the next."""
        count = torch._C._len_torch_dispatch_stack()
        mode = torch._C._get_dispatch_stack_at(count - 1) if count else None
        if getattr(getattr(mode, "backward", None), "nodes", None) is self:
            torch._C._pop_torch_dispatch_stack(None)

    def _claim(self, node: Any, thread: _Thread) -> Origin | None:
        if self._key in node.metadata:
            return None
        number = node._sequence_nr()
        if 0 <= number - thread.number < _MOST_NODES_AFTER:
            return thread.origin
        return thread.unmarked.pop(number, None)


def _saved_by(node: Any) -> Iterator[Tensor]:
    """Without unpacking them, which under checkpointing would run the forward pass again."""
    for field_name in _saved_fields(node.__class__):
        saved = getattr(node, field_name)
        for each in saved if isinstance(saved, tuple) else (saved,):
            if each is not None and isinstance(data := each.data, Tensor):
                yield data


@cache
def _saved_fields(kind: type) -> tuple[str, ...]:
    return tuple(name for name in dir(kind) if name.startswith("_raw_saved_"))

"""From the recorder's ops to a tape, in which nothing is changed in place and nothing is fused."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from shapes.experiments.diff.tape import Node, Tape
from shapes.experiments.diff.unfusing import UNFUSED, UNFUSED_IN_REFERENCES
from shapes.experiments.lineage import is_random, moves_only
from shapes.experiments.values import tensors_by_path
from shapes.tracer.graph import Op, Site, Storage, Value


class _Place(NamedTuple):
    """Where a tensor lies in its memory."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, value: Value) -> "_Place":
        return cls(value.shape, value.strides, value.offset)

    def addresses(self) -> Tensor:
        addresses = torch.tensor(self.offset)
        for size, stride in zip(self.shape, self.strides, strict=True):
            addresses = addresses[..., None] + torch.arange(size) * stride
        return addresses


class Taper:
    """An observer for the recorder. It keeps weights by reference, and no activations."""

    def __init__(
        self, inputs: Mapping[int, Tensor], keep_tensors: bool, is_reference: bool
    ) -> None:
        """`inputs` has, by the id of each tensor passed in, a copy that the run cannot change."""
        self.nodes: list[Node] = []
        self.tensors: dict[Node, Tensor] = {}  # the run's own, for autograd to be asked about
        self.writes_to_inputs: list[Node] = []
        self._inputs, self._keep_tensors = inputs, keep_tensors
        self._unfusings = UNFUSED_IN_REFERENCES if is_reference else UNFUSED
        self._latest: dict[Value, Node] = {}
        self._writes: dict[Storage, list[tuple[Node, _Place]]] = defaultdict(list)
        self._input_memory: set[Storage] = set()

    def __call__(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        if not op.outputs:
            return
        operands = iter(op.inputs)
        template = tuple(self._template(arg, operands) for arg in args)
        named = {key: self._template(v, operands) for key, v in kwargs.items() if key != "out"}
        results = [result] if isinstance(result, Tensor) else list(result)
        positions = [i for i, item in enumerate(results) if isinstance(item, Tensor)]
        for position, value in zip(positions, op.outputs, strict=True):
            node = self._unfused(op, template, named) if position == 0 else None
            if node is None:
                node = self._step(op, template, named, value, results[position])
                node.result = None if isinstance(result, Tensor) else position
            node.value = value
            self._latest[value] = node
            if self._keep_tensors:
                self.tensors[node] = results[position]
            if op.signature.writes:
                self._writes[value.storage].append((node, _Place.of(value)))
                if value.storage in self._input_memory:
                    self.writes_to_inputs.append(node)

    def node(self, value: Value, tensor: Tensor | None = None) -> Node | None:
        """What a tensor holds now, with all that was written into its memory since it was made."""
        node = self._latest.get(value)
        if node is None:
            if tensor is None:
                return None
            node = self._leaf(tensor, value)
        writes = [
            write for write in self._writes.get(value.storage, ()) if write[0].index > node.index
        ]
        if writes:
            layers, places = zip((node, _Place.of(value)), *writes, strict=True)
            read = partial(_read, _Place.of(value), places)
            node = self.add("write", read, layers, value.shape, value.dtype, layers[-1].site, True)
            node.value = value
        self._latest[value] = node
        return node

    def tape(self, result: Any, value_of: Callable[[Tensor], Value | None]) -> Tape:
        outputs = {}
        for path, tensor in tensors_by_path(result):
            value = value_of(tensor)
            outputs[path] = (value and self.node(value, tensor)) or self._leaf(tensor, None)
        for node in self.nodes:
            is_inside = bool(node.users) and all(user.site is node.site for user in node.users)
            is_passed_on = node.moves or all(user.moves for user in node.users)
            is_kernel = node.value is not None  # and not a step of one that was taken apart
            node.is_hidden = (
                is_inside and is_passed_on and is_kernel and node not in outputs.values()
            )
        return Tape(self.nodes, outputs)

    def add(
        self,
        name: str,
        function: Callable[..., Any] | None,
        args: tuple[Any, ...],
        shape: tuple[int, ...],
        dtype: torch.dtype,
        site: Site | None,
        moves: bool = False,
        kwargs: Mapping[str, Any] | None = None,
    ) -> Node:
        kwargs = kwargs or {}
        parents = tuple(dict.fromkeys(_nodes_in([*args, *kwargs.values()])))
        node = Node(len(self.nodes), name, shape, dtype, parents, function, args, kwargs)
        node.site, node.moves = site, moves
        for parent in parents:
            parent.users.append(node)
            node.from_input |= parent.from_input
        self.nodes.append(node)
        return node

    def _leaf(self, tensor: Tensor, value: Value | None) -> Node:
        node = self.add("given", None, (), tuple(tensor.shape), tensor.dtype, None)
        node.is_input = node.from_input = id(tensor) in self._inputs
        node.held, node.value = self._inputs.get(id(tensor), tensor), value
        if node.is_input and value is not None:
            self._input_memory.add(value.storage)
        if self._keep_tensors:
            self.tensors[node] = tensor
        return node

    def _template(self, arg: Any, operands: Iterator[Value]) -> Any:
        if isinstance(arg, Tensor):
            return self.node(next(operands), arg)
        if isinstance(arg, list | tuple):
            return [self._template(item, operands) for item in arg]
        return arg

    def _unfused(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Node | None:
        unfuse = self._unfusings.get(op.name)
        if unfuse is None:
            return None
        dtype = op.outputs[0].dtype

        def step(function: Callable[..., Any], shape: tuple[int, ...], *operands: Any) -> Node:
            return self.add(op.title, function, operands, shape, dtype, op.site)

        return unfuse(step, *args, **kwargs)

    def _step(
        self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], value: Value, tensor: Tensor
    ) -> Node:
        function: Callable[..., Any] | None
        moves, draws = moves_only(op), is_random(op)
        if op.name == "lift_fresh":  # torch.tensor([...])
            function, args, moves = None, (), False
        elif draws:
            function = None
        elif op.name == "copy":  # what was there before is gone
            function, args, kwargs = partial(_fill, value.shape), (args[1], value.dtype), {}
        elif op.name == "as_strided":
            read = partial(_read, _Place.of(value), [_Place.of(op.inputs[0])])
            function, args, kwargs = read, args[:1], {}
        else:
            function = _pure(op)
        node = self.add(op.title, function, args, value.shape, value.dtype, op.site, moves, kwargs)
        node.is_view, node.is_random = op.signature.is_view, draws
        # A choice, such as topk's, stays as it was made, or more exact floats might change it.
        if function is None or (not node.is_float and any(p.is_float for p in node.parents)):
            node.held = tensor.detach().clone()
        return node


def _pure(op: Op) -> Callable[..., Any]:
    """The op's kernel, made to change no operand and to take operands of any strides."""
    signature = op.signature
    kernel: Callable[..., Any] = signature.kernel
    if op.name in ("view", "_unsafe_view", "_reshape_alias") and signature.overload != "dtype":
        return _reshape
    if op.name == "view_as_complex":
        return lambda pairs: torch.complex(pairs[..., 0], pairs[..., 1])
    if "empty" in op.name:
        return lambda *args, **kwargs: kernel(*args, **kwargs).zero_()
    if signature.in_place:
        return lambda first, *args, **kwargs: kernel(first.clone(), *args, **kwargs)
    if "batch_norm" in op.name:  # it updates its statistics, though its schema does not say so
        return lambda *args: kernel(*(a.clone() if isinstance(a, Tensor) else a for a in args))
    return signature.kernel.overloadpacket if signature.writes else kernel  # without its `out=`


def _reshape(tensor: Tensor, shape: list[int], *strides: Any) -> Tensor:
    return tensor.reshape(shape)


def _fill(shape: tuple[int, ...], source: Tensor | float, dtype: torch.dtype) -> Tensor:
    return torch.as_tensor(source).to(dtype).expand(shape).clone()


def _read(wanted: _Place, places: Sequence[_Place], *layers: Tensor) -> Tensor:
    """What memory holds at one place, after each layer has been written at its own."""
    addresses = [place.addresses().flatten() for place in (*places, wanted)]
    memory = layers[-1].new_zeros(max((int(a.max()) for a in addresses if len(a)), default=0) + 1)
    for at, layer in zip(addresses, layers, strict=False):
        memory = memory.index_put((at.to(memory.device),), layer.flatten().to(memory.dtype))
    return memory[addresses[-1]].reshape(wanted.shape)


def _nodes_in(args: list[Any]) -> Iterator[Node]:
    for arg in args:
        if type(arg) is Node:
            yield arg
        elif type(arg) is list:
            yield from _nodes_in(arg)

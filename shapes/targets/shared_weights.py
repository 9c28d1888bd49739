"""Copying one module's weights into another that names, joins or turns them differently.

A weight is copied only when one of the reference's is left for it: by its whole name; or among
those of its layer and shape, by what its name says it is for, or because there is no other.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from shapes.common.units import first_few, plural
from shapes.experiments.values import storage_of

_SHOWN = 6
# What the words in a name may say about a weight. `w1` and the like differ between code bases.
_PURPOSES = {
    "qkv": r"w?qkv|c_attn|in_proj|query_key_value",
    "gate_up": r"gate_up",
    "q": r"w?q|query|queries",
    "k": r"w?k|keys?",
    "v": r"w?v|values?",
    "gate": r"gate",
    "up": r"up|c_fc|fc1|linear1",
    "down": r"down|fc2|linear2",
    "o": r"w?o|out|c_proj",
    "second norm": r"post_attention_layernorm|(ffn?|mlp)_(norm|ln)|(ln|norm)_?2",
    "first norm": r"input_layernorm|(attn|attention)_(norm|ln)|(ln|norm)_?1",
    "positions": r"wpe|pos|positions?",
    "tokens": r"wte|tok|tokens?|emb|embed|embeddings?",
    "head": r"head|output|unembed",
}
_SQUARE = {
    True: "and transposed, since yours sums over their other axis",
    False: "",
    None: "so only guessed to need no transpose",
}
_PARTS = {"qkv": ("q", "k", "v"), "gate_up": ("gate", "up")}


@dataclass(frozen=True, eq=False)
class _Weight:
    name: str
    tensor: Tensor  # shares the module's memory
    holder: nn.Module
    purpose: str
    layer: tuple[int, ...]  # and its expert

    @property
    def place(self) -> Hashable:
        """Its layer, and whether it is a bias."""
        return self.layer, bool(re.search(r"(^|[._])(bias|b)($|_)", self.name))

    @property
    def kind(self) -> Hashable:
        return self.place, tuple(sorted(size for size in self.tensor.shape if size != 1))


Key = Callable[[_Weight], Hashable]
_Pair = tuple[_Weight, _Weight]  # mine and the reference's


@torch.no_grad()
def share_weights(
    mine: nn.Module, reference: nn.Module, summed_strides: Callable[[], Mapping[int, int]] = dict
) -> list[str]:
    """Copy what can be matched into `mine`, and say what was done.

    `summed_strides` is that of weight_uses.py. It runs both, so it is the last resort.
    """
    own, theirs = _weights(mine), _weights(reference)
    for take_apart in (_unstacked, _split):
        own, theirs = list(take_apart(own, theirs)), list(take_apart(theirs, own))
    pairs: list[_Pair] = []
    holders: dict[nn.Module, nn.Module] = {}  # for each of mine, the one that it has a weight of
    by_name: tuple[Key, ...] = (
        lambda w: (w.name, w.purpose, w.kind),
        lambda w: (w.purpose, w.kind) if w.purpose else w,
        lambda w: (*w.name.split(".")[-2:], w.purpose, w.kind),
    )
    by_shape: tuple[Key, ...] = (
        lambda w: w.kind,
        lambda w: (type(w.holder).__name__, w.place, w.tensor.shape),
        lambda w: (holders.get(w.holder, w.holder), w.kind),  # a bias goes with its matrix
    )
    varied = 0
    for key in (*by_name, *by_shape, *by_shape):
        for ours, others in _without_doubt(own, theirs, key):
            found = [pair for pair in zip(ours, others, strict=False) if _fits(*pair)]
            if found and len(others) == 1:
                holders[ours[0].holder] = others[0].holder
                varied += key in by_name and _vary_if_constant(others[0].tensor)
            pairs += found
        taken = {weight for pair in pairs for weight in pair}
        own, theirs = ([w for w in side if w not in taken] for side in (own, theirs))
    turned, in_doubt = _turned_by_shapes(pairs)
    is_turned = _is_turned_in_use(in_doubt, summed_strides()) if in_doubt else None
    _copy(pairs, turned | {own for own, _ in in_doubt if is_turned})
    copied = {weight.tensor.data_ptr() for pair in pairs for weight in pair}  # tied ones too
    notes = [f"Yours was given {plural(len(pairs), 'weight')} of the reference."] if pairs else []
    if varied:
        notes.append(f"In {varied} of them all entries were equal, so both got random ones.")
    if fused := _names([w for pair in pairs for w in pair if w.tensor._base is not None]):
        notes.append(f"Taken to hold their parts one after another: {fused}.")
    if square := _names([own for own, _ in in_doubt]):
        notes += [f"Square, {said}: {square}."] if (said := _SQUARE[is_turned]) else []
    last = {ours.tensor.data_ptr(): other.tensor for ours, other in pairs}
    replaced = [(w, other.tensor, last[w.tensor.data_ptr()]) for w, other in pairs]
    if tied := _names(
        [w for w, one, other in replaced if one is not other and not one.equal(other)]
    ):
        notes.append(f"Tied to another weight in yours, but not in the reference: {tied}.")
    for who, left in (("yours", own), ("the reference", theirs)):
        if names := _names([w for w in left if w.tensor.data_ptr() not in copied]):
            notes.append(f"Could not be matched by name or shape, in {who}: {names}.")
    return notes


def _weights(module: nn.Module) -> list[_Weight]:
    """Other buffers than these are masks and tables, whose code is being compared."""
    found = []
    for path, holder in module.named_modules(remove_duplicate=False):
        statistics = (each for each in holder.named_buffers(recurse=False) if "running_" in each[0])
        for name, tensor in (*holder.named_parameters(recurse=False), *statistics):
            if 0 in tensor.data.stride():  # made by `expand`, so that it cannot be written to
                tensor.data = tensor.data.contiguous()
            whole = f"{path}.{name}".lstrip(".")
            found.append(_Weight(whole, tensor.data, holder, _purpose(whole), _layer(module, path)))
    peers = defaultdict(set)
    for weight in found:
        peers[type(weight.holder), weight.kind].add(weight.purpose)

    def is_in_doubt(weight: _Weight) -> bool:
        """With more norms, or none before attention, the one after it is not that of the MLP."""
        purposes = peers[type(weight.holder), weight.kind]
        return weight.purpose == "second norm" and ("" in purposes or "first norm" not in purposes)

    return [replace(weight, purpose="") if is_in_doubt(weight) else weight for weight in found]


def _layer(module: nn.Module, path: str) -> tuple[int, ...]:
    """The numbers in a path, but for those of unlike steps, as in `Sequential(Linear, GELU)`."""
    numbers: list[int] = []
    for part in filter(None, path.split(".")):
        is_mixed = len({type(child) for child in module.children()}) > 1
        module = module.get_submodule(part)
        if part.isdigit() and not (is_mixed and (numbers or not [*module.children()])):
            numbers.append(int(part))
    return tuple(numbers)


def _purpose(name: str) -> str:
    for part in reversed(name.lower().split(".")):
        for purpose, words in _PURPOSES.items():
            if re.search(rf"(^|_)({words})($|_)", part):
                return purpose
    return ""


def _unstacked(weights: list[_Weight], others: list[_Weight]) -> Iterator[_Weight]:
    """The matrices of all experts in one tensor as one each, where the other module lists them."""
    listed = {other.layer for other in others}
    whole = {(other.layer, other.tensor.dim()) for other in others}
    for weight in weights:
        count = len(weight.tensor) if weight.tensor.dim() == 3 else 0
        layers = [(*weight.layer, number) for number in range(count)]
        if count > 1 and listed.issuperset(layers) and (weight.layer, 3) not in whole:
            for layer, matrix in zip(layers, weight.tensor, strict=True):
                yield replace(weight, tensor=matrix, layer=layer)
        else:
            yield weight


def _split(weights: list[_Weight], others: list[_Weight]) -> Iterator[_Weight]:
    """A fused weight as its parts, where the other module has those."""
    for weight in weights:
        parts = [
            other
            for purpose in _PARTS.get(weight.purpose, ())
            for other in others
            if other.purpose == purpose and other.place == weight.place
            if other.tensor.dim() == weight.tensor.dim()
            and "Norm" not in type(other.holder).__name__
        ]
        yield from _pieces(weight, parts) or [weight]


def _pieces(weight: _Weight, parts: list[_Weight]) -> list[_Weight]:
    """Cut along the first axis that gives them the shapes of the parts."""
    for axis, size in enumerate(weight.tensor.shape):
        sizes = [part.tensor.numel() * size // max(weight.tensor.numel(), 1) for part in parts]
        if parts and sum(sizes) == size:
            cut = zip(parts, weight.tensor.split(sizes, axis), strict=True)
            pieces = [replace(weight, tensor=piece, purpose=part.purpose) for part, piece in cut]
            if all(map(_fits, pieces, parts)):
                return pieces
    return []


def _without_doubt(
    own: list[_Weight], theirs: list[_Weight], key: Key
) -> Iterator[tuple[list[_Weight], list[_Weight]]]:
    groups: dict[Hashable, tuple[list[_Weight], list[_Weight]]] = defaultdict(lambda: ([], []))
    for side, weights in enumerate((own, theirs)):
        for weight in weights:
            groups[key(weight)][side].append(weight)
    for mine, others in groups.values():
        # Among equal ones, such as the gains of new norms or tied weights, any will do.
        are_equal = all(other.tensor.equal(others[0].tensor) for other in others[1:])
        if others and are_equal and len(mine) <= len(others):
            yield mine, others


def _fits(own: _Weight, theirs: _Weight) -> bool:
    """As it is, or with its last two axes swapped."""
    shape = tuple(theirs.tensor.squeeze().shape)
    return own.tensor.squeeze().shape in (shape, shape[:-2] + shape[-2:][::-1])


def _vary_if_constant(tensor: Tensor) -> bool:
    """A new norm's gain of 1, or a bias of 0, would hide a bug in how it is used."""
    if not (tensor.is_floating_point() and tensor.numel() > 1 and tensor.min() == tensor.max()):
        return False
    tensor += torch.empty_like(tensor).uniform_(-0.2, 0.2)
    return True


def _turned_by_shapes(pairs: list[_Pair]) -> tuple[set[_Weight], list[_Pair]]:
    """Mine that are the reference's transposed, and the square ones with nothing to go by.

    A square matrix is turned if the others are that come from the same kinds of module.
    """
    turned = {own for own, w in pairs if own.tensor.squeeze().shape != w.tensor.squeeze().shape}
    kinds = {(type(own.holder), type(w.holder)) for own, w in pairs if own in turned}
    turned_sources = {source for _, source in kinds}
    known = {type(own.holder) for own, _ in pairs if len({*own.tensor.squeeze().shape}) > 1}
    in_doubt = []
    for own, theirs in pairs:
        shape, holder, source = own.tensor.squeeze().shape, type(own.holder), type(theirs.holder)
        if len(shape) != 2 or shape[0] != shape[1]:
            continue
        if (holder, source) in kinds or (holder is not source and source in turned_sources):
            turned.add(own)
        elif holder not in known and (holder is nn.Linear) != (source is nn.Linear):
            if not own.tensor.squeeze().equal(theirs.tensor.squeeze().to(own.tensor)):  # or loaded
                in_doubt.append((own, theirs))
    return turned, in_doubt


def _is_turned_in_use(pairs: list[_Pair], strides: Mapping[int, int]) -> bool | None:
    """As most are, so that one forgotten `.T` among them still shows. None if no run tells."""

    def summed_axis(weight: _Weight) -> int | None:
        own, summed = weight.tensor.squeeze().stride(), strides.get(storage_of(weight.tensor))
        return own.index(summed) if summed in own else None

    axes = [(summed_axis(own), summed_axis(theirs)) for own, theirs in pairs]
    votes = sum(1 if own != theirs else -1 for own, theirs in axes if None not in (own, theirs))
    return votes > 0 if votes else None


def _copy(pairs: list[_Pair], turned: set[_Weight]) -> None:
    for own, theirs in pairs:
        value = theirs.tensor.squeeze().to(own.tensor)
        value = value.mT if own in turned else value
        if not _is_rearranged(own.tensor, value):
            own.tensor.copy_(value.reshape(own.tensor.shape))


def _is_rearranged(own: Tensor, theirs: Tensor) -> bool:
    """As by a port that loads the checkpoint itself, and reorders each head's rows for RoPE."""
    if own.dim() != 2 or own.shape != theirs.shape or own.equal(theirs):
        return False
    return own[:, 0].sort().values.equal(theirs[:, 0].sort().values)


def _names(weights: list[_Weight]) -> str:
    """With `*` for the number of a layer."""
    names = list(dict.fromkeys(re.sub(r"\.\d+\.", ".*.", weight.name) for weight in weights))
    return first_few(names, _SHOWN)

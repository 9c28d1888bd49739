"""Choosing the sizes that the user did not give: small, consistent, and unlike each other."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from math import isqrt

from shapes.tracer.algebra.vocabulary import COUNTS_LAYERS, WIDTH_ROLES, Role, role_of


def choose_sizes(names: Iterable[str], given: Mapping[str, int]) -> dict[str, int]:
    """`given`, and a size for each of `names`. Two words for one width get one size."""
    sizes = dict(given)
    widths = _widths({role: size for name, size in given.items() if (role := role_of(name))})
    for name in names:
        if name in sizes:
            continue
        role = role_of(name)
        if role in widths:
            sizes[name] = widths[role]
        else:
            least = 2 if role == "batch" else 7 if role == "length" else 13
            sizes[name] = next(unlike([*sizes.values(), *widths.values()], least))
    return sizes


def unlike(taken: Collection[int], least: int) -> Iterator[int]:
    """Primes from `least` up that are not taken: no product of other sizes can equal one."""
    for size in count(least):
        if size not in taken and all(size % factor for factor in range(2, isqrt(size) + 1)):
            yield size


def sizes_for_tracer(
    sizes: Mapping[str, int], inputs: list[list[str]], given: Iterable[str]
) -> dict[str, int]:
    """One word for each width: the one on the inputs, or else the first that the code used.

    `inputs` has the names on each input, and `given` those that the user set.
    """
    on_inputs = [name for names in inputs for name in names]
    # An axis that happens to be as long as the model is deep must not be named for that.
    of_axes = [name for name in given if not COUNTS_LAYERS.fullmatch(name)]
    kept = {name: sizes[name] for name in on_inputs + of_axes}
    by_role = {role_of(name): size for name, size in kept.items()}
    for name, size in sizes.items():
        if is_width(name) and role_of(name) not in by_role:
            kept[name] = by_role[role_of(name)] = size
    # In `b h t d` the heads are already split, and `d` is the width of one of them.
    is_split = any({"heads", "model"} <= set(map(role_of, names)) for names in inputs)
    return kept if is_split else kept | implied_sizes(kept)


def implied_sizes(sizes: Mapping[str, int]) -> dict[str, int]:
    """The usual names for the two quotients that attention code works out for itself."""
    by_role = {role_of(name): size for name, size in sizes.items()}
    implied = {}
    for name, whole, part in (("d_head", "model", "heads"), ("group", "heads", "kv_heads")):
        if whole in by_role and part in by_role and role_of(name) not in by_role:
            quotient, remainder = divmod(by_role[whole], by_role[part])
            if quotient > 1 and not remainder:
                implied[name] = quotient
    return implied


def is_width(name: str) -> bool:
    return role_of(name) in WIDTH_ROLES


def _widths(given: Mapping[Role, int]) -> dict[Role, int]:
    model, head = given.get("model"), given.get("head")
    kv_heads, group = given.get("kv_heads"), given.get("group")
    if "heads" in given:
        heads = given["heads"]
    elif model and head and model % head == 0:
        heads = model // head
    elif kv_heads:
        heads = kv_heads * (group or 4)
    else:
        heads = _divisor(model or 12, (12, 4, 3, 2)) if group is None else 3 * group
    kv_heads = kv_heads or (max(heads // group, 1) if group else _divisor(heads, (3, 2, 5)))
    head = head or (model // heads if model and model % heads == 0 else 16)
    model = model or heads * head
    return {
        "heads": heads,
        "kv_heads": kv_heads,
        "group": group or max(heads // kv_heads, 1),
        "head": head,
        "model": model,
        "hidden": given.get("hidden", 4 * model),
        "vocab": given.get("vocab", 101),
        "capacity": given.get("capacity", 128),
    }


def _divisor(whole: int, choices: tuple[int, ...]) -> int:
    return next((choice for choice in choices if whole % choice == 0), 1)

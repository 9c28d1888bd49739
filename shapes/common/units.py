"""Quantities in words."""

from collections.abc import Sequence


def format_bytes(count: float) -> str:
    """`24 KiB`, `1.5 GiB`."""
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB"))


def format_flops(count: float) -> str:
    """`12.3 MFLOP`."""
    return _scaled(count, 1000, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP"))


def format_count(count: float) -> str:
    """`135M`, `8B`."""
    return _scaled(count, 1000, ("", "k", "M", "B", "T")).replace(" ", "")


def format_share(share: float) -> str:
    """`42%`. Only nothing is `0%`, and only the whole `100%`."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def dtype_name(dtype: object) -> str:
    """`float32` for torch.float32."""
    return str(dtype).removeprefix("torch.")


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """`1 line`, `3 lines`."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """`q, k, v and 2 more`."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _scaled(value: float, base: int, units: tuple[str, ...]) -> str:
    power = 0
    while value >= base and power < len(units) - 1:
        value, power = value / base, power + 1
    number = f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")
    return f"{number} {units[power]}"

"""Settings that nobody gave: their usual values, and a config that hands them out when asked."""

import re
import sys
from collections.abc import Callable
from typing import Any

from shapes.common.frames import is_citable

# None of these changes which lines run on which axes, or else it is a size, and any will do.
_USUAL: dict[str, Any] = {
    r"\w*(drop(out)?|pdrop)(_(p|prob|rate))?": 0.0,
    r"(n|num)_?(\w+_)?(layers?|blocks?)|layers|depth": 2,
    r"(layer|block|\w*(pad|[bes]os))_(id|idx|index)|start_pos": 0,
    r"\w*bias": False,
    r"\w*eps(ilon)?": 1e-5,
    r"rope_(theta|base)": 10_000.0,
    r"dtype|device": None,
    r"(image|img)_size|\w*resolution": 40,
    r"patch_size": 8,
    r"(n_|num_|in_)?(channels|chans)": 3,
    r"(n|num)_(classes|labels)": 17,
}
# Words for a size that the tracer has no role for, and a word that it has one for.
_STANDS_FOR = {
    r"(n|num)_kv_groups": "n_kv_heads",
    r"dim_head": "d_head",
    r"\w*voc(ab\w*|_size)|ntokens?": "vocab",
    r"\w+_heads?": "n_heads",
    r"\w+_ctx": "capacity",
    r"(hidden|inner)_(dim|features)|(dim_)?feedforward|nhid": "d_ff",
    r"emb_(dim|size)|model_dim|width|ninp": "d_model",
    r"d_(in|out)|(in|out|input|output)_(dim|features|size)|\w+_(state|width)": "d_model",
}
UNKNOWN: Any = object()


def usual_value(name: str) -> Any:
    found = (value for usual, value in _USUAL.items() if re.fullmatch(usual, name.lower()))
    return next(found, UNKNOWN)


def sounds_like_a_size(name: str) -> bool:
    words = {"n", "num", "d", "dim", "size", "len", "hidden", "channels", "features"}
    return not words.isdisjoint(name.lower().split("_"))


def usual_word(name: str) -> str:
    return next((word for usual, word in _STANDS_FOR.items() if re.fullmatch(usual, name)), name)


class OpenConfig:
    """Reads as an object or as a dict, since an unannotated `config` may be either."""

    def __init__(self, given: dict[str, Any], make_up: Callable[[str], Any]) -> None:
        vars(self).update(given)
        self.__make_up = make_up

    def __getattr__(self, name: str) -> Any:
        # The tracer looks through a config too, and must find only what the code has asked for.
        if name.startswith("_") or not is_citable(sys._getframe(1).f_code.co_filename):
            raise AttributeError(name)
        return self.__value(name, AttributeError)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name] if name in self else self.__value(name, LookupError)

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)

    def __value(self, name: str, error: type[Exception]) -> Any:
        if (value := self.__make_up(name)) is UNKNOWN:
            raise error(f"the config needs a value for {name}. Give one with --arg {name}=VALUE.")
        return vars(self).setdefault(name, value)

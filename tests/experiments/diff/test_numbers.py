import numpy as np
import pytest

from shapes.experiments.diff.numbers import Numbers, Pool

RANDOM = np.random.default_rng(0)
ARRAYS = {name: RANDOM.normal(size=(4, 9, 16)) for name in "qkv"}
ARRAYS["dense"] = RANDOM.normal(size=400_000)
POOL = Pool({name: Numbers(array) for name, array in ARRAYS.items()}, 1e-5)


@pytest.mark.parametrize(
    ("array", "holders"),
    [
        (-ARRAYS["k"].transpose(2, 0, 1).astype(np.float32), ["k"]),
        (ARRAYS["v"][:, 3], ["v"]),
        (np.concatenate([ARRAYS["q"], ARRAYS["v"]], axis=-1), ["q", "v"]),
        (np.where(ARRAYS["k"] > 0, ARRAYS["q"], -np.inf), ["q"]),
        (ARRAYS["q"] * 1.001, []),
        (np.concatenate([ARRAYS["q"][:, 1:], ARRAYS["q"][:, :1] * 1.1], axis=1), []),
        (np.append(ARRAYS["q"], np.nan), []),
        (np.zeros(5), []),
    ],
)
def test_an_array_is_known_by_its_numbers(array, holders):
    assert POOL.holders(Numbers(array)) == holders


def test_close_neighbours_in_a_large_array_are_not_taken_for_a_match():
    strangers = np.random.default_rng(1).normal(size=(200, 6)) / 4
    assert not any(POOL.holders(Numbers(row)) for row in strangers)


def test_saturated_softmaxes_do_not_match_each_other():
    def saturated(seed):
        tiny = 10.0 ** np.random.default_rng(seed).uniform(-30, -9, size=20)
        return Numbers(np.concatenate([tiny, 1 - np.arange(24) * 2e-7]))

    assert not Pool({"theirs": saturated(0)}, 1e-5).holders(saturated(1))

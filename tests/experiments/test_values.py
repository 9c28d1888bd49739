import math

import pytest
import torch

from shapes.experiments.values import EXACT, LENIENT, STRICT, Tolerance


@pytest.mark.parametrize("tolerance", [LENIENT, STRICT, EXACT, Tolerance(1e-2)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_short_cuts_of_close_agree_with_the_entries(tolerance, dtype):
    generator, seen = torch.Generator().manual_seed(0), set()
    for scale in (1e-3, 1, 1e4):
        for odd in (0.0, 1e6, math.inf, math.nan):
            want = scale * torch.randn(6, generator=generator, dtype=dtype)
            want[0] = odd
            for gap in (0, *(3.0**power for power in range(-28, 10)), math.inf, math.nan):
                for index in (0, 1):
                    have = want.clone()
                    have[index] += gap
                    seen.add(is_close := tolerance.close(have, want))
                    assert is_close == (not tolerance.differing(have, want).any())
    assert seen == {True, False}

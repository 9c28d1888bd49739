import pytest
import torch

from shapes.experiments.cases import Case, remembering
from shapes.experiments.values import storage_of

CASES = [Case((("seq", 3),), strided=strided) for strided in (False, True)]


def varied(draw, seq):
    x = draw.normal(seq, 4)
    return {
        "x": x,
        "parts": (draw.normal(seq, 8)[:, 2:5], draw.normal(1, 4).expand(seq, 4)),
        "weights": {"w": draw.weight(4, 2).T},
        "seq": seq,
    }


def tensors(arguments):
    return [arguments["x"], *arguments["parts"], arguments["weights"]["w"]]


@pytest.mark.parametrize("case", CASES)
def test_a_remembered_input_is_laid_out_as_drawn_and_cannot_be_spoiled(case):
    inputs = remembering(varied)
    for tensor in tensors(case.build(inputs)):
        tensor[0] = 7
    for have, want in zip(tensors(case.build(inputs)), tensors(case.build(varied)), strict=True):
        assert have.equal(want)
        assert (have.stride(), have.storage_offset()) == (want.stride(), want.storage_offset())


def test_an_input_that_a_copy_would_change_is_drawn_again():
    def shared(draw, seq):
        cache = draw.normal(seq, 4)
        return {"cache": cache, "row": cache[0]}

    arguments = CASES[0].build(remembering(shared))
    assert storage_of(arguments["cache"]) == storage_of(arguments["row"])

    inputs = remembering(lambda draw, seq: {"generator": draw.generator})
    first, second = (torch.rand(2, **CASES[0].build(inputs)) for _ in range(2))
    assert first.equal(second)

"""Tokens for the kata whose trap is an indexed write that does not accumulate."""

from torch import Tensor

from shapes.experiments.cases import Draw


def repeated_tokens(draw: Draw, batch: int, seq: int, *, high: int) -> Tensor:
    """Tokens on which a lost write gives one result, however the answer is spelled.

    The write that survives is the last in memory order. So in a strided case each row holds one
    token, whose last place is then the same by rows as by columns.
    """
    tokens = draw.integers(batch, seq, high=high)
    return tokens.copy_(tokens[:, :1].clone()) if draw.strided else tokens

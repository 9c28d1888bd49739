"""Look up embeddings with a matrix product, in place of embedding[tokens].

Turn each token into a one-hot row: 1 at the token's index and 0 elsewhere, in
the dtype of the embedding. Multiply those rows by the embedding, and return
(one_hot, embedded). Some tokens of the vocabulary may not occur.

    tokens     batch context
    embedding  vocab d_embed
    one_hot    batch context vocab
    embedded   batch context d_embed

Floats may be float64, and inputs need not be contiguous.

Rule: read the embedding's values only with a matrix product, such as @ or
einsum. F.one_hot is allowed.

>>> embedding = torch.tensor([[1., 2.], [3., 4.], [5., 6.]])
>>> one_hot, embedded = one_hot_lookup(torch.tensor([[1, 0]]), embedding)
>>> one_hot.tolist()
[[[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]]
>>> embedded.tolist()
[[[3.0, 4.0], [1.0, 2.0]]]
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor


def one_hot_lookup(
    tokens: Int[Tensor, "batch context"], embedding: Float[Tensor, "vocab d_embed"]
) -> tuple[Float[Tensor, "batch context vocab"], Float[Tensor, "batch context d_embed"]]:
    raise NotImplementedError

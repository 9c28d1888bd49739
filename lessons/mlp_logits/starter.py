"""Write the forward pass of the character MLP.

Look up the embedding of each token, and join a window's embeddings into one
row x, first token first. Then

    hidden = tanh(x @ w1 + b1)
    logits = hidden @ w2 + b2

Return the logits, with no softmax.

    tokens     batch context
    embedding  vocab d_embed
    w1         context*d_embed d_hidden
    b1         d_hidden
    w2         d_hidden vocab
    b2         vocab
    result     batch vocab

Floats may be float64, and inputs need not be contiguous.

Here x is [2, 1] and hidden is tanh(2 - 1 - 1) = 0, which leaves b2:

>>> tokens, embedding = torch.tensor([[1, 0]]), torch.tensor([[1.], [2.]])
>>> w1, b1 = torch.tensor([[1.], [-1.]]), torch.tensor([-1.])
>>> w2, b2 = torch.ones(1, 2), torch.tensor([3., 4.])
>>> mlp_logits(tokens, embedding, w1, b1, w2, b2).tolist()
[[3.0, 4.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def mlp_logits(
    tokens: Int[Tensor, "batch context"],
    embedding: Float[Tensor, "vocab d_embed"],
    w1: Float[Tensor, "context*d_embed d_hidden"],
    b1: Float[Tensor, "d_hidden"],
    w2: Float[Tensor, "d_hidden vocab"],
    b2: Float[Tensor, "vocab"],
) -> Float[Tensor, "batch vocab"]:
    raise NotImplementedError

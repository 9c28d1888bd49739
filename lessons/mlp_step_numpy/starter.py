"""Take one training step of the character MLP, in NumPy.

    x = embedding[tokens], with a window's rows joined, first one first
    logits = tanh(x @ w1 + b1) @ w2 + b2
    loss = mean over the batch of -log(softmax(logits)[target])

Subtract lr times its gradient from each of the five weights. Return
(loss, embedding, w1, b1, w2, b2): the loss before the step, and the new
weights. Leave the arguments as they are. Logits may be in the
thousands, and far apart.

    tokens     batch context
    targets    batch
    embedding  vocab d_embed
    w1, b1     context*d_embed d_hidden, and d_hidden
    w2, b2     d_hidden vocab, and vocab

Floats are float64, and arrays need not be contiguous.

Rule: NumPy only, no torch.

With zero weights both tokens have probability 1/2, and only b2 moves:

>>> z, tokens, targets = np.zeros, np.array([[0]]), np.array([1])
>>> weights = z((2, 1)), z((1, 1)), z(1), z((1, 2)), z(2)
>>> loss, *new = mlp_step_numpy(tokens, targets, *weights, lr=1.)
>>> round(float(loss), 4), new[-1].round(4).tolist()
(0.6931, [-0.5, 0.5])
"""

import numpy as np
from jaxtyping import Float, Int


def mlp_step_numpy(
    tokens: Int[np.ndarray, "batch context"],
    targets: Int[np.ndarray, "batch"],
    embedding: Float[np.ndarray, "vocab d_embed"],
    w1: Float[np.ndarray, "context*d_embed d_hidden"],
    b1: Float[np.ndarray, "d_hidden"],
    w2: Float[np.ndarray, "d_hidden vocab"],
    b2: Float[np.ndarray, "vocab"],
    lr: float,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    raise NotImplementedError

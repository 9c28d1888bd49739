"""Write causal multi-head self-attention in NumPy.

Project x to queries, keys and values (x @ w), and split each into heads. In
every head, a token attends to itself and to earlier tokens, with scores
divided by sqrt(d_head). Join the heads again and apply w_o.

    x              batch seq d_model
    w_q, w_k, w_v  d_model n_heads*d_head
    w_o            n_heads*d_head d_model
    result         batch seq d_model

n_heads*d_head need not equal d_model. A score may be exactly 0, or in the
thousands on either side of it.

Floats are float64, and arrays need not be contiguous.

Rule: NumPy alone.

With zero queries all scores are equal, so each token averages its past:

>>> x = np.array([[[2., 0.], [4., 6.]]])
>>> zero, eye = np.zeros((2, 2)), np.eye(2)
>>> attention_numpy(x, zero, eye, eye, eye, n_heads=2).tolist()
[[[2.0, 0.0], [3.0, 3.0]]]
"""

import numpy as np
from jaxtyping import Float


def attention_numpy(
    x: Float[np.ndarray, "batch seq d_model"],
    w_q: Float[np.ndarray, "d_model n_heads*d_head=d_q"],
    w_k: Float[np.ndarray, "d_model n_heads*d_head=d_q"],
    w_v: Float[np.ndarray, "d_model n_heads*d_head=d_q"],
    w_o: Float[np.ndarray, "n_heads*d_head=d_q d_model"],
    n_heads: int,
) -> Float[np.ndarray, "batch seq d_model"]:
    raise NotImplementedError

"""Write multi-head self-attention, with no mask.

    attention(x, w_q, w_k, w_v, w_o, n_heads)

    x              batch seq d_model
    w_q, w_k, w_v  d_model n_heads*d_head
    w_o            n_heads*d_head d_model
    result         batch seq d_model

Weights are applied as x @ w, and n_heads*d_head need not equal d_model.
In this round, use any spelling but PyTorch's built-in attention functions.
Floats may be float64, and inputs need not be contiguous.
"""

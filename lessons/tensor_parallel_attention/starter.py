"""Compute one device's share of grouped-query attention.

The whole is grouped_query_attention: causal, with scores divided by
sqrt(d_head), and consecutive query heads sharing a key head. Device 0
owns the first n_heads / n_devices query heads, device 1 the next, and
so on; the division is exact. Return what the heads of `device` add to
the output, so that the results of all devices sum to the whole.

Either n_devices divides n_kv_heads, or it is a multiple of it, and then
several devices need the same key head. Built-in attention is allowed.

    x         batch seq d_model
    w_q       d_model n_heads*d_head
    w_k, w_v  d_model n_kv_heads*d_head
    w_o       n_heads*d_head d_model
    result    batch seq d_model

n_heads*d_head need not equal d_model.

Floats may be float64, and inputs need not be contiguous.

A lone token returns its values. Device 1 of 4 has query head 1, which
reads value head 0:

>>> x, eye = torch.tensor([[[5., 7., 0., 0.]]]), torch.eye(4)
>>> weights = eye, eye[:, :2], eye[:, :2], eye
>>> sizes = dict(n_heads=4, n_kv_heads=2, device=1, n_devices=4)
>>> tensor_parallel_attention(x, *weights, **sizes).tolist()
[[[0.0, 5.0, 0.0, 0.0]]]
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor


def tensor_parallel_attention(
    x: Float[Tensor, "batch seq d_model"],
    w_q: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_k: Float[Tensor, "d_model n_kv_heads*d_head=d_kv"],
    w_v: Float[Tensor, "d_model n_kv_heads*d_head=d_kv"],
    w_o: Float[Tensor, "n_heads*d_head=d_q d_model"],
    n_heads: int,
    n_kv_heads: int,
    device: int,
    n_devices: int,
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError

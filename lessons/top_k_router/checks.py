import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=3, seq=4, d_model=5, n_experts=6, k=2):
    draw.require(k <= n_experts)
    return {
        "x": draw.normal(batch, seq, d_model),
        "w_router": draw.weight(d_model, n_experts),
        "k": k,
    }


def reference(x, w_router, k):
    powers = F.linear(x, w_router.T).exp()
    experts = powers.argsort(dim=-1, descending=True)[..., :k]
    return F.normalize(powers.take_along_dim(experts, dim=-1), p=1, dim=-1), experts


CHECKS = Checks(inputs, reference, parts="gates experts", rules=[NoLoopOver("batch", "seq")])

import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=3, d_model=5, temperature=0.5, alike=False):
    draw.require(d_model >= 2)
    images, texts = draw.normal(batch, d_model), draw.normal(batch, d_model)
    if alike:
        texts[0] = images[0]  # the largest logit that there can be
    return {"images": images, "texts": texts, "temperature": temperature}


def reference(images, texts, temperature):
    logits = F.cosine_similarity(images[:, None], texts[None], dim=-1) / temperature
    losses = [
        (logits[i].logsumexp(0) + logits[:, i].logsumexp(0)) / 2 - logits[i, i]
        for i in range(len(logits))
    ]
    return torch.stack(losses).mean()


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"temperature": 0.01, "alike": True}],
    rules=[NoLoopOver("batch")],
    tolerance=1e-3,
)

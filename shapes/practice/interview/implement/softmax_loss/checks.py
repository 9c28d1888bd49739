from typing import Any

import torch.nn.functional as F

from shapes.experiments.cases import Draw
from shapes.practice.grader.checks import Checks


def inputs(
    draw: Draw, batch: int = 5, n_classes: int = 4, spread: float = 1.0, middle: float = 0.0
) -> dict[str, Any]:
    logits = middle + draw.normal(batch, n_classes, std=spread)
    return {"logits": logits, "targets": draw.integers(batch, high=n_classes)}


# The second case tells a missing maximum from the log of a probability.
CHECKS = Checks(inputs, F.cross_entropy, numpy=True, cases=[{"spread": 2000.0}, {"middle": 2000.0}])

from shapes.lessons.heads import attend

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import LayoutByEinops, NoBuiltinAttention


def inputs(draw, batch=2, seq=5, n_heads=3, d_head=4):
    tensors = {name: draw.normal(batch, seq, n_heads * d_head) for name in "qkv"}
    return {**tensors, "n_heads": n_heads}


CHECKS = Checks(
    inputs, attend, cases=[{"coarse": True}], rules=[NoBuiltinAttention(), LayoutByEinops()]
)

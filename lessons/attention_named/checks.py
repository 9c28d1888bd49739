from shapes.lessons.attention_einops.checks import inputs
from shapes.lessons.heads import attend

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import FirstClassDims, NoBuiltinAttention

CHECKS = Checks(
    inputs, attend, cases=[{"coarse": True}], rules=[NoBuiltinAttention(), FirstClassDims()]
)

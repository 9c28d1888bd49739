from shapes.lessons.multi_head_attention.checks import inputs, reference

from shapes.practice.grader.checks import Checks

CHECKS = Checks(
    inputs,
    reference,
    numpy=True,
    cases=[
        {"coarse": True},
        {"d_model": 12},  # n_heads*d_head, as in most models
        {"batch": 1, "seq": 35, "n_heads": 2},
        {"spread": 2.0},  # scores large enough to get past a timid mask value or a clip
        # exp overflows, one maximum does not suit all rows, and a whole row lies below -1000
        {"spread": 35.0},
    ],
)

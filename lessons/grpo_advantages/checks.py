import statistics

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, n_prompts=3, n_samples=4, spread=1.0, tied=False):
    draw.require(n_samples >= 2)
    rewards = draw.normal(n_prompts * n_samples, std=spread)
    if tied:
        rewards = draw.booleans(n_prompts * n_samples).to(draw.dtype)
        rewards[:n_samples] = 1
    return {"rewards": rewards, "n_samples": n_samples}


def reference(rewards, n_samples):
    values, advantages = rewards.tolist(), []
    for index, reward in enumerate(values):
        peers = values[index - index % n_samples :][:n_samples]
        advantages.append((reward - statistics.mean(peers)) / (statistics.stdev(peers) + 1e-4))
    return rewards.new_tensor(advantages)


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True}, {"tied": True}, {"spread": 1e-3}],
    rules=[NoLoopOver("n_prompts")],
    gradients=False,
)

"""What a version of the handout computes. Of what it draws at random, only properties are kept."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from shapes.practice.interview.debug.behaviour import Call, noise, with_fixed_weights

ENTRY_POINTS = {"make_reference", "repeat_prompts", "sample", "group_advantages", "update"}

# Not the settings of the file's own tests, so that a fix which hard-codes one is noticed.
_SETTINGS = {
    **{"vocab": 6, "d_model": 7, "group": 3, "n_new": 4, "epochs": 3},
    **{"temperature": 0.5, "clip": 0.1, "kl_weight": 0.3},
}
_PROMPTS = torch.tensor([[1, 4, 2], [3, 5, 5], [2, 1, 3], [4, 4, 1], [5, 2, 4]])
_COMPLETIONS = torch.tensor([[4, 0, 2, 0], [2, 3, 0, 5], [1, 2, 3, 5], [5, 3, 1, 0], [3, 0, 0, 1]])
_DRAWS = 4000


def _policy(module: ModuleType, salt: str = "") -> Any:
    return with_fixed_weights(module.Policy(module.Config(**_SETTINGS)), salt=salt)


def _groups(module: ModuleType) -> Tensor:
    rewards = torch.cat([noise("rewards", 12), torch.ones(3)])
    rows = module.repeat_prompts(_PROMPTS.clone(), 3)
    return torch.cat([rows.flatten(), module.group_advantages(rewards, 3)])


def _reference(module: ModuleType) -> Tensor:
    policy = _policy(module)
    reference = module.make_reference(policy)
    policy.head.weight.data.zero_()
    return reference(_PROMPTS % 5)


def _loss(module: ModuleType) -> Tensor:
    new, old, anchor = (
        noise(name, *_COMPLETIONS.shape) / 4 - 1 for name in ("new", "old", "anchor")
    )
    gain = module.clipped_gain(new, old, noise("advantages", 5).clone(), _SETTINGS["clip"])
    kl, mask = module.kl_penalty(new, anchor), module.completion_mask(_COMPLETIONS.clone())
    return module.grpo_loss(gain, kl, mask, module.Config(**_SETTINGS))


def _update(module: ModuleType) -> Tensor:
    policy = _policy(module)
    before, optimizer = policy.head.weight.clone(), torch.optim.SGD(policy.parameters(), lr=0.2)
    batch = _PROMPTS.clone(), _COMPLETIONS.clone(), noise("advantages", 5).clone()
    module.update(policy, _policy(module, "other"), optimizer, batch, module.Config(**_SETTINGS))
    return policy.head.weight - before


def _sampling(module: ModuleType) -> Tensor:
    """From a policy that gives the next token up the odds 3 to 1, at the temperature, over the
    one after it, and no other token any: how often each step is 1, to the nearest eighth."""

    def forward(tokens: Tensor) -> Tensor:
        step = (torch.arange(6) - tokens[..., None]) % 6
        odds = torch.tensor([0, 3, 1, 0, 0, 0]).clamp(min=1e-30)
        return odds[step].log() * _SETTINGS["temperature"]

    policy, prompts = _policy(module), _PROMPTS.repeat(_DRAWS, 1)
    policy.forward = forward  # still a module, so that `sample` may call `policy.eval()`
    drawn = module.sample(policy, prompts, module.Config(**_SETTINGS))
    steps = torch.cat([prompts[:, -1:], drawn], dim=1).diff() % 6
    return ((steps == 1).float().mean(dim=0) * 8).round()


PROBES = (_groups, _reference, _loss, _update, _sampling)


def train(module: ModuleType, config: Any) -> tuple[list[float], str]:
    """The mean reward of each step, and a remark on the end."""
    return module.train(config, 100), ""


def calls(module: ModuleType) -> list[Call]:
    policy, config = _policy(module), module.Config(**_SETTINGS)
    new, old = (noise(name, *_COMPLETIONS.shape) / 4 - 1 for name in ("new", "old"))
    one, two = {0: "batch n_new"}, {0: "batch n_new", 1: "batch n_new"}
    return [
        Call(module.repeat_prompts, (_PROMPTS, 2), {0: "n_prompts seq"}),
        Call(module.group_advantages, (noise("rewards", 12), 3), {}),
        Call(lambda drawn: module.completion_mask(drawn).bool(), (_COMPLETIONS,), one),
        Call(
            lambda prompts, drawn: module.log_probs(policy, prompts, drawn, config),
            (_PROMPTS, _COMPLETIONS),
            {0: "batch seq", 1: "batch n_new"},
        ),
        Call(module.clipped_gain, (new, old, noise("advantages", 5), 0.1), two),
        Call(module.kl_penalty, (new, old), two),
        Call(module.grpo_loss, (new, old, _COMPLETIONS > 0, config), two),
    ]

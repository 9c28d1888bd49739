import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=6, past=2, n_draft=3, vocab=5, gap=0.7, zeros=False):
    logits = draw.normal(batch, past + n_draft, vocab)
    draft_probs = (logits[:, past - 1 : -1] + draw.normal(batch, n_draft, vocab, std=gap)).softmax(
        -1
    )
    drafts = draft_probs.flatten(0, 1).multinomial(1, generator=draw.generator).view(batch, n_draft)
    uniform = torch.rand(batch, n_draft, generator=draw.generator).to(draw.dtype)
    uniform[0] = 0  # accepts whatever the target finds possible
    if zeros and vocab > 1:
        logits[0, -2, drafts[0, -1]] = -torch.inf
    return {
        "tokens": draw.laid_out(torch.cat([draw.integers(batch, past, high=vocab), drafts], dim=1)),
        "draft_probs": draw.laid_out(draft_probs),
        "target_probs": draw.laid_out(logits.softmax(dim=-1)),
        "uniform": draw.laid_out(uniform),
    }


def reference(tokens, draft_probs, target_probs, uniform):
    def decide(row):
        past = tokens.shape[1] - uniform.shape[1]
        for i, token in enumerate(tokens[row, past:]):
            p, q = target_probs[row, past + i - 1], draft_probs[row, i]
            if uniform[row, i] * q[token] >= p[token]:
                return i, F.normalize(F.relu(p - q), p=1, dim=0)
        return uniform.shape[1], target_probs[row, -1]

    counts, next_probs = zip(*map(decide, range(len(tokens))), strict=True)
    return torch.tensor(counts), torch.stack(next_probs)


CHECKS = Checks(
    inputs,
    reference,
    parts="n_accepted next_probs",
    cases=[{"gap": 0.0}, {"zeros": True}, {"batch": 24}],
    rules=[NoLoopOver("batch")],
    gradients=False,
)

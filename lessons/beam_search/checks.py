import torch
from shapes.lessons.toy_model import ToyModel

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


class NextTokenModel(ToyModel):
    def __call__(self, tokens):
        self.check(tokens)
        return self.logits(tokens)[:, -1]


def inputs(draw, batch=2, seq=5, n_beams=3, n_steps=4, vocab=9):
    draw.require(n_beams <= vocab)
    return {
        "model": NextTokenModel(draw, vocab),
        "prompt": draw.integers(batch, seq, high=vocab),
        "n_beams": n_beams,
        "n_steps": n_steps,
    }


def reference(model, prompt, n_beams, n_steps):
    def search(start):
        beams = [(0.0, start)]
        for _ in range(n_steps):
            longer = [
                (score + log_prob, [*tokens, token])
                for score, tokens in beams
                for token, log_prob in enumerate(
                    model(torch.tensor([tokens]))[0].log_softmax(0).tolist()
                )
            ]
            beams = sorted(longer, reverse=True)[:n_beams]
        return zip(*beams, strict=True)

    scores, sequences = zip(*map(search, prompt.tolist()), strict=True)
    return torch.tensor(sequences), torch.tensor(scores)


CHECKS = Checks(
    inputs,
    reference,
    parts="sequences scores",
    cases=[{"vocab": 12, "n_steps": 2}],
    rules=[NoLoopOver("batch", "n_beams")],
    gradients=False,
)

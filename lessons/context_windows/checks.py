import torch

from shapes.practice.grader.checks import Checks


def inputs(draw, seq=5, context=3):
    return {"word": draw.integers(seq, low=1, high=27), "context": context}


def reference(word, context):
    targets = [*word.tolist(), 0]
    windows = [[0] * context]
    for target in targets[:-1]:
        windows.append([*windows[-1][1:], target])
    return torch.tensor(windows), torch.tensor(targets)


CHECKS = Checks(inputs, reference, parts="windows targets")

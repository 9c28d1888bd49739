"""From a save to its verdict under `shapes kata watch`, against a cold `import torch`.

    python -m tests.benchmarks.watch [--styles] [KATA ...]

Every kata is saved with a wrong answer and then with its solution, in a real pseudo-terminal. The
wrong answer has a no-op added, so that the grader must search for its fault as for a learner's.
With `--styles`, the answers in tests/practice/grader/answers/ are saved instead.

The target is a ratio of at most 0.25 for the verdict: passed, or failed and what differs. The lines
and the cause of a failure follow it, so a wrong answer is also timed to the end of those.
"""

import argparse
import contextlib
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from shapes.practice.catalogue import all_kata, find_kata
from tests.cli.terminals import Terminal, shapes
from tests.practice.grader.styles import read_styles

IMPORTS = "import math, einops, torch, numpy as np, torch.nn as nn, torch.nn.functional as F\n"
ANSWERS = Path(__file__).resolve().parents[1] / "practice" / "grader" / "answers"


def process_seconds(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(5))


def save_seconds(terminal, kata, source, verdict):
    """To the verdict, and to the progress bar that follows all else."""
    bar = f" of {len(all_kata())} passed"
    start = time.perf_counter()
    Path(f"{kata.name}.py").write_text(source, encoding="utf-8")
    terminal.until(f"{kata.name} {verdict}")
    seconds = time.perf_counter() - start
    terminal.until(bar)
    in_all = time.perf_counter() - start
    terminal.until("Watching")
    return seconds, in_all


def listed_answers(kata):
    """Pairs of some wrong answers and a right one."""
    wrong = kata.wrong_answers[0].source.replace(" return ", " pass; return ")
    return [([IMPORTS + wrong], kata.solution)]


def styled_answers(kata):
    return [
        ([IMPORTS + mistake.source for mistake in style.mistakes], IMPORTS + style.source)
        for style in all_styles()
        if style.kata == kata
    ]


@functools.cache
def all_styles():
    return [style for file in sorted(ANSWERS.glob("*.txt")) for style in read_styles(file.stem)]


def report(title, timings, cold):
    ratios = sorted((seconds / cold, name) for name, seconds in timings)
    over = Counter(name for ratio, name in ratios if ratio > 0.25)
    print(
        f"{title}, {len(ratios)} answers: "
        f"median ratio {statistics.median(ratio for ratio, _ in ratios):.2f}, "
        f"slowest {ratios[-1][0]:.2f} ({ratios[-1][1]}); {over.total()} over 0.25"
    )
    if over:
        print("  " + ", ".join(f"{name} {count}" for name, count in over.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="KATA")
    parser.add_argument("--styles", action="store_true", help="save the answers in many styles")
    options = parser.parse_args()
    answers_to = styled_answers if options.styles else listed_answers
    cold = process_seconds("-c", "import torch")
    print(f"import torch: {cold:.2f} s")
    failed, explained, passed = [], [], []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shapes("kata", "init", ".")
        with Terminal("kata", "watch") as terminal:
            terminal.until("Watching")
            for kata in map(find_kata, options.names) if options.names else all_kata():
                for wrong_answers, right in answers_to(kata):
                    save_seconds(terminal, kata, kata.starter + "\n", "failed")  # makes it current
                    for wrong in wrong_answers:
                        seconds, in_all = save_seconds(terminal, kata, wrong, "failed")
                        failed.append((kata.name, seconds))
                        explained.append((kata.name, in_all))
                    passed.append((kata.name, save_seconds(terminal, kata, right, "passed")[0]))
    report("wrong, to the verdict", failed, cold)
    report("wrong, to the end of the explanation", explained, cold)
    report("right, to the verdict", passed, cold)


if __name__ == "__main__":
    main()

"""How many wrong answers the grader rejects, and how often it cites the faulty line.

    python -m tests.benchmarks.mutants [--sets NAME,...] [--quick] [--misses] [KATA ...]

It grades mutants of every torch function's solution, and the sets of answers in many styles of
tests/practice/grader/answers/ (model-labelled). `--sets` grades only those that it names, or files
of that format. docs/manual/figures.md says which have been used in tuning.

Whether a mutant is really wrong is decided without the grader or the solution. The mutant runs
beside the kata's independent reference on fresh sizes and seeds, and `torch.testing` compares
results, gradients and arguments. A mutant that never differs is equivalent, and should pass unless
it breaks a stated rule.
"""

import argparse
import functools
import gc
import random
import statistics
import time
import warnings
from collections import Counter

import torch
from torch.utils._pytree import tree_leaves

from shapes.practice.catalogue import all_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.locating import QUICK, THOROUGH
from shapes.practice.grader.spec import define, load_spec
from shapes.practice.grader.warming import warm_up
from tests.benchmarks.mutating import mutants
from tests.practice.grader.styles import SETS, read_styles


class Tally:
    def __init__(self, title, show_misses, effort):
        self.title, self.show_misses, self.effort = title, show_misses, effort
        self.counts, self.seconds = Counter(), []

    def add_wrong(self, kata, answer):
        start = time.process_time()
        verdict = grade(kata, define(kata, answer.source, "answer"), self.effort)
        self.seconds.append(time.process_time() - start)
        cited = [at.line in answer.faulty_lines for at in verdict.locations]
        silent = verdict.failure != "error"
        self.counts.update(
            wrong=1,
            rejected=not verdict.passed,
            first=any(cited[:1]),
            located=any(cited[:2]),
            silent=silent,
            silent_located=silent and any(cited[:2]),
            named=verdict.cause is not None,
            fixed=verdict.fix is not None,
        )
        if not any(cited[:1]):
            self._show(kata, answer, verdict)

    def add_right(self, kata, answer):
        verdict = grade(kata, define(kata, answer.source, "answer"))
        self.counts.update(right=1, passed=verdict.passed, broke_rule=verdict.failure == "rule")
        if verdict.failure not in (None, "rule"):
            self._show(kata, answer, verdict, "REFUSED ")

    def _show(self, kata, answer, verdict, remark=""):
        if self.show_misses:
            print(f"{remark}{kata.name}: {verdict.symptom[:100] or 'PASSED'}")
            for line in answer.faulty_lines:
                print(f"  fault {line:3} {answer.source.splitlines()[line - 1].strip()}")
            for citation in verdict.citations:
                print(f"  cited {citation.line:3} {citation.source}  # {citation.note}")

    def report(self):
        def share(part, whole):
            part, whole = int(self.counts[part]), self.counts[whole]
            return f"{part}/{whole} ({part / max(whole, 1):.1%})"

        if not self.seconds:
            return
        print(self.title)
        print(f"  wrong answers rejected       {share('rejected', 'wrong')}")
        print(f"  faulty line in the first two {share('located', 'wrong')}")
        print(f"    of those that do not raise {share('silent_located', 'silent')}")
        print(f"  faulty line first            {share('first', 'wrong')}")
        print(f"  a fix found                  {share('fixed', 'wrong')}")
        print(f"  cause named                  {share('named', 'wrong')}")
        print(f"  right answers passed         {share('passed', 'right')}")
        print(f"    refused for a stated rule  {self.counts['broke_rule']:d}")
        median, worst = statistics.median(self.seconds), max(self.seconds)
        print(f"  CPU time a failing verdict   median {median:.3f} s, worst {worst:.3f} s")


@functools.cache
def fresh_cases(kata):
    spec, choose = load_spec(kata), random.Random(1)
    cases = [case.but(seed=100 + index) for index, case in enumerate(spec.cases)]
    for seed in range(200, 240):
        base = choose.choice(spec.cases)
        cases.append(base.but(seed=seed, **{name: choose.randint(1, 7) for name in base.sizes}))
    usable = [case for case in cases if case.suits(spec.inputs)]
    return [(case, behaviour(spec, spec.checks.reference, case)) for case in usable]


def behaviour(spec, function, case):
    def call(*arguments, **keywords):
        return function(*arguments, *keywords.values())

    def run(arguments):
        torch.manual_seed(0)
        return spec.checks.observe(call, **arguments) if spec.checks.observe else call(**arguments)

    arguments = case.build(spec.inputs)
    seen = [run(arguments), [leaf for leaf in tree_leaves(arguments) if torch.is_tensor(leaf)]]
    if spec.checks.gradients:
        arguments = case.build(spec.inputs)
        floats = [t.requires_grad_() for t in tree_leaves(arguments) if _is_float(t)]
        results = [t for t in tree_leaves(run(arguments)) if _is_float(t) and t.requires_grad]
        if results:
            sum(t[t.isfinite()].double().sin().sum() for t in results).backward()
        if case.dtype == torch.float64:  # the sine would magnify the rounding of narrower floats
            seen.append([torch.zeros_like(t) if t.grad is None else t.grad for t in floats])
    return [leaf if leaf is not None else torch.empty(0) for leaf in tree_leaves(seen)]


def _is_float(value):
    return torch.is_tensor(value) and value.is_floating_point()


def is_equivalent(kata, source):
    spec, function = load_spec(kata), define(kata, source, "mutant")
    try:
        for case, expected in fresh_cases(kata):
            tolerance = spec.checks.tolerance or (1e-3 if case.dtype.itemsize > 2 else 3e-2)
            actual = behaviour(spec, function, case)
            torch.testing.assert_close(
                actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True
            )
    except Exception:
        return False
    return True


@functools.cache
def prepare(kata):
    warm_up(kata)
    gc.freeze()  # as the worker of `shapes kata` does


def grade_mutants(tally, chosen, per_kata):
    for kata in chosen:
        if load_spec(kata).checks.layers or load_spec(kata).checks.numpy:
            continue
        prepare(kata)
        every = mutants(kata.solution)
        for mutant in random.Random(0).sample(every, min(per_kata, len(every))):
            add = tally.add_right if is_equivalent(kata, mutant.source) else tally.add_wrong
            add(kata, mutant)
    tally.report()


def grade_set(tally, chosen, name):
    for style in read_styles(name):
        if style.kata in chosen:
            prepare(style.kata)
            tally.add_right(style.kata, style)
            for mistake in style.mistakes:
                if name == "attention":
                    assert not is_equivalent(style.kata, mistake.source), mistake.source
                tally.add_wrong(style.kata, mistake)
    tally.report()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="KATA")
    parser.add_argument("--sets", help="only these sets or files of answers, and no mutants")
    parser.add_argument("--quick", action="store_true", help="search as briefly as on a save")
    parser.add_argument("--per-kata", type=int, default=1000, help="mutants of each solution")
    parser.add_argument("--misses", action="store_true", help="show each answer that was misjudged")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    chosen = [kata for kata in all_kata() if kata.name in options.names or not options.names]
    tally = functools.partial(
        Tally, show_misses=options.misses, effort=QUICK if options.quick else THOROUGH
    )
    if not options.sets:
        grade_mutants(tally(f"Mutants of {len(chosen)} solutions"), chosen, options.per_kata)
    for name in options.sets.split(",") if options.sets else SETS:
        grade_set(tally(f"Answers in many styles: {name}"), chosen, name)


if __name__ == "__main__":
    main()

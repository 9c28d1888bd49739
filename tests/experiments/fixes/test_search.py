import gc
import linecache
import runpy
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest
import torch

from shapes.common.garbage import collection_paused
from shapes.common.usercode import run_source
from shapes.experiments.fixes import Budget, Fix, applied, find_fix
from shapes.experiments.fixes.limits import Guard


@pytest.fixture
def load(tmp_path):
    def run(source):
        path = tmp_path / "model.py"
        path.write_bytes(textwrap.dedent(source).lstrip("\n").encode())
        return runpy.run_path(str(path)), str(path)

    return run


def test_a_fix_is_the_whole_line_and_nothing_stays_changed(load):
    source = "def f(é):\r\n    return é.softmax( dim=0 )  # über keys\r\n"
    names, file = load(source)
    f, x = names["f"], torch.randn(3, 4)
    code = f.__code__
    search = find_fix([(file, 2)], lambda: torch.equal(f(x), x.softmax(-1)))
    assert (search.fix.line, search.fix.text) == (2, "    return é.softmax( dim=-1 )  # über keys")
    assert search.fix.edit.apply(source) == source.replace("=0", "=-1")
    assert f.__code__ is code
    assert open(file, "rb").read() == source.encode()  # noqa: PTH123, SIM115
    with applied(search.fix):
        assert torch.equal(f(x), x.softmax(-1))
    assert f.__code__ is code


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("f = lambda a, b: a + b", 1),
        ("g, f = (lambda a, b: a * b), (lambda a, b: a + b)", 1),
        ("def make(b):\n    def f(a, _):\n        return a + b\n    return f\nf = make(3)", 3),
        ("def make(b):\n    return lambda a, _: a + b\nf = make(3)", 2),
        ("def f(a, b):\n    def inner():\n        return a + b\n    return inner()", 3),
        ("def f(a, b):\n    return [a + c for c in [b]][0]", 2),
        ("def f(a, b):\n    return int(\n        a\n        + b\n    )", 2),
        ("import torch\n@torch.no_grad()\ndef f(a, b):\n    return a + b", 4),
        (
            "if True:\n    def f(a, b):\n        if a < b:\n            return 4\n        return 0",
            3,
        ),
        (
            "class A:\n    def f(self, a): return a\nclass B(A):\n    __two = 2\n"
            "    def f(self, a, b):\n        return super().f(a) + b + 0 * self.__two\nf = B().f",
            6,
        ),
    ],
)
def test_what_can_be_patched(load, source, line):
    names, file = load(source)
    fix = find_fix([(file, line)], lambda: names["f"](7, 3) == 4).fix
    assert names["f"](7, 3) != 4
    assert run_source(fix.edit.apply(source), "<fixed>")["f"](7, 3) == 4


def test_a_closure_may_lose_its_only_use_of_a_variable(load):
    names, file = load(
        "def make(b):\n    def f(a):\n        return a * b\n    return f\nf = make(3)"
    )
    assert find_fix([(file, 3)], lambda: names["f"](7) == 7).fix.text == "        return a"


def test_a_notebook_cell_with_numpy():
    cell = "import numpy as np\ndef f(x):\n    return x - np.max(x, axis=-1)\n"
    f, x = run_source(cell, "<ipython-input-3-abc>")["f"], np.arange(9.0).reshape(3, 3) ** 2
    right = x - x.max(-1, keepdims=True)
    fix = find_fix([("<ipython-input-3-abc>", 3)], lambda: np.array_equal(f(x), right)).fix
    assert fix.text == "    return x - np.max(x, axis=-1, keepdims=True)"


def test_lines_that_do_not_run_again_are_skipped_unless_the_test_rebuilds(load):
    names, file = load("""
        LIMIT = 3
        class Scale:
            def __init__(self, d):
                self.by = d ** 0.5
    """)
    built = names["Scale"](4)
    search = find_fix([(file, 1), (file, 4), (torch.__file__, 20)], lambda: built.by == 0.5)
    assert (search.fix, search.tries) == (None, 0)
    reasons = {place[1]: reason for place, reason in search.skipped}
    assert "outside any function" in reasons[1]
    assert "did not run" in reasons[4]
    assert "installed" in reasons[20]
    assert "** -0.5" in find_fix([(file, 4)], lambda: names["Scale"](16).by == 0.25).fix.text


def test_a_file_that_was_fixed_since_it_ran_gets_no_false_fix(load, tmp_path):
    names, file = load("def f(a, b):\n    return a + b + 0")
    (tmp_path / "model.py").write_text("def f(a, b):\n    return a - b + 0")
    linecache.checkcache(file)
    assert find_fix([(file, 2)], lambda: names["f"](7, 3) == 4).fix is None


def test_the_cause_is_preferred_to_an_edit_that_cancels_it(load):
    names, file = load("""
        def f(q, k):
            scores = k @ q.T
            weights = scores.softmax(-1)
            return weights
    """)
    q, k = torch.randn(2, 4, 3)
    right = (q @ k.T).softmax(-1)
    fix = find_fix([(file, 3), (file, 2)], lambda: torch.allclose(names["f"](q, k), right)).fix
    assert fix.text == "    scores = q @ k.T"


def test_every_line_can_be_asked_for_its_fix(load):
    names, file = load("def f(a, b):\n    c = b - a\n    return 2 * c")
    search = find_fix([(file, 3), (file, 2)], lambda: names["f"](7, 3) == 8, every_line=True)
    assert {fix.line for fix in search.fixes} == {2, 3}


def test_an_edit_that_passes_only_the_first_test_is_a_near_miss(load):
    names, file = load("def f(a, b):\n    return a - b")
    search = find_fix([(file, 2)], lambda: names["f"](2, 3) == 5, confirm=lambda: False)
    assert (search.fix, search.near_misses[0].text) == (None, "    return a + b")


@collection_paused()
def test_waiting_does_not_use_up_the_budget(load):
    names, file = load("def f(a, b):\n    return a - b")

    def accept():
        time.sleep(0.4)
        return names["f"](2, 3) == 5

    assert find_fix([(file, 2)], accept, budget=Budget(seconds=0.3, for_better=0)).fix


def test_a_long_collection_is_not_held_against_a_trial():
    def trial():
        gc.collect()
        time.sleep(0.03)  # for the guard to look
        return True

    gc.collect()
    heap = [[]] * 30_000_000
    with Guard(2**31) as guard:
        assert guard.passes(trial, seconds=0.06) and heap


def test_keepdim_is_tried_beside_dim(load):
    names, file = load("def f(x):\n    return x.sum(dim=-1)")
    x = torch.randn(3, 4)
    fix = find_fix([(file, 2)], lambda: torch.equal(names["f"](x), x.sum(-1)[:, None])).fix
    assert fix.text == "    return x.sum(dim=-1, keepdim=True)"


def test_a_function_is_reached_through_the_package_that_is_imported(load):
    names, file = load("import torch\ndef f(x):\n    return torch.sigmoid(x)")
    x = torch.randn(5)
    fix = find_fix([(file, 3)], lambda: torch.equal(names["f"](x), torch.nn.functional.silu(x))).fix
    assert fix.text == "    return torch.nn.functional.silu(x)"


def test_an_edit_must_also_pass_the_second_test(load):
    names, file = load("def f(a, b):\n    return a - b")
    f = names["f"]
    assert find_fix([(file, 2)], lambda: f(2, 2) == 4).fix.text == "    return a + b"
    assert not find_fix([(file, 2)], lambda: f(2, 2) == 4, confirm=lambda: f(2, 3) == 77).fix


def test_a_closure_made_by_an_edited_run_gets_its_own_code_back(load):
    names, file = load("def make():\n    return lambda a: a + 1")
    with applied(Fix(file, 2, "    return lambda a: a + 2")):
        kept = names["make"]()
        assert kept(0) == 2
    assert kept(0) == 1


def test_an_endless_loop_is_stopped_in_any_thread(load):
    names, file = load("""
        def f(n):
            while n > 0:
                n = n - 2
            return n
    """)
    found = []
    budget = Budget(seconds=4)
    thread = threading.Thread(
        target=lambda: found.append(
            find_fix([(file, 3)], lambda: names["f"](3) == 0, budget=budget)
        )
    )
    thread.start()
    thread.join(30)
    assert found[0].fix.text == "        n = n - 1"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere memory is only watched")
def test_a_huge_allocation_fails_at_once(load):
    names, file = load("import torch\ndef f(n):\n    return torch.empty(n + n).numel()")
    sizes, budget = [], Budget(memory=2**28)
    find_fix([(file, 3)], lambda: sizes.append(int(names["f"](20_000))), budget=budget)
    assert 0 in sizes
    assert 20_000**2 not in sizes
    assert torch.empty(20_000**2).numel()


def test_the_budget_and_progress(load):
    names, file = load("def f(a, b):\n    return a * 2 + b * 3")
    seen = []
    search = find_fix(
        [(file, 2)], lambda: names["f"](1, 2) == 0.1, budget=Budget(tries=5), progress=seen.append
    )
    assert (search.fix, search.tries, search.complete) == (None, 5, False)
    assert [each.tries for each in seen] == [0, 1, 2, 3, 4]
    assert len({each.fix.text for each in seen}) == 5


def test_an_interrupt_gets_through_and_restores_the_code(load):
    names, file = load("def f(a):\n    return a + 1")

    def accept():
        if names["f"](1) != 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_fix([(file, 2)], accept)
    assert names["f"](1) == 2


def test_torch_is_not_needed():
    code = "import sys, shapes.experiments.fixes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

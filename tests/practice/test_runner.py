import os
import py_compile
import subprocess
import sys
import time

import psutil
import pytest

from shapes.common.errors import InputError
from shapes.practice.runner.runner import Runner

JOBS = """
import os, sys
from shapes.common.usercode import load_file

STARTED_IN = os.getpid()

def do_nothing():
    pass

def result_of(file):
    return load_file(file).result

def reporting(file, report):
    report(load_file(file).result)
    return os.getpid()

def forbid_forks():
    sys.platform = "darwin"

def fail_to_warm_up():
    raise ImportError("no torch here")
"""
JOB = "runner_jobs:result_of"


@pytest.fixture(scope="module", autouse=True)
def jobs_are_importable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    (folder / "runner_jobs.py").write_text(JOBS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def runner():
    with Runner("runner_jobs:do_nothing", memory=2**26) as runner:
        yield runner


@pytest.fixture
def run(runner, tmp_path):
    def run(source, runner=runner):
        (tmp_path / "answer.py").write_text(source)
        return runner.run(JOB, tmp_path / "answer.py")

    return run


def test_one_worker_serves_job_after_job(run):
    source = "import runner_jobs; result = runner_jobs.STARTED_IN"
    assert run(source).value == run(source).value != os.getpid()


def test_without_fork_only_a_result_that_stands_comes_from_a_used_worker(tmp_path):
    def run(source):
        (tmp_path / "answer.py").write_text(source)
        return runner.run(JOB, tmp_path / "answer.py", stands=lambda value: value[0] == 2).value

    with Runner("runner_jobs:forbid_forks") as runner:
        first = run("import os, math; result = 2, os.getpid(); math.sqrt = abs")
        assert run("import os; result = 2, os.getpid()") == first
        root, pid = run("import os, math; result = math.sqrt(4), os.getpid()")
        assert root == 2 and pid != first[1]


@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can be given up")
def test_a_job_that_is_given_up_leaves_the_worker_as_it_was(runner, run, tmp_path):
    source, file = "import runner_jobs; result = runner_jobs.STARTED_IN", tmp_path / "other.py"
    worker = run(source).value
    file.write_text("while True: pass")
    assert runner.run_until(lambda: True, JOB, file) is None
    file.write_text(source)
    assert runner.run_until(lambda: False, JOB, file) == run(source).value == worker


@pytest.mark.parametrize("warm_up", ["do_nothing", "forbid_forks"])
def test_a_report_comes_once_and_from_a_process_that_no_other_file_has_spoiled(tmp_path, warm_up):
    file, reports = tmp_path / "answer.py", []
    with Runner(f"runner_jobs:{warm_up}") as runner:
        file.write_text("import math; result = math.sqrt = abs")
        runner.run(JOB, file, stands=bool)
        file.write_text("import math; result = math.sqrt(4)")
        assert runner.run("runner_jobs:reporting", file, report=reports.append).value
    assert reports == [2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "answer.py:1: SyntaxError"),
        ("import sys\nsys.exit(0)", "answer.py:2: the code called sys.exit()"),
        ("import os\nos._exit(0)", "answer.py: the code ended the process, with exit status 0."),
        ("\nraise KeyboardInterrupt", "answer.py:2: KeyboardInterrupt"),
        ("\n\ninput()", "answer.py:3: EOFError"),
        ("def f(): f()\nf()", "answer.py:1: RecursionError"),
        ("import ctypes\nctypes.string_at(0)", "answer.py:2: Python crashed (Segmentation fault)"),
        ("x = []\nwhile True: x.append(b'x' * 2**16)", "stopped for using over 64 MiB"),
    ],
)
def test_accident_gives_a_plain_message_and_the_next_job_runs(run, source, message):
    assert message in run(source).problem
    assert run("result = 7").value == 7


@pytest.mark.parametrize("loop", ["while True: print('again')", "sum(range(10**15))"])
def test_endless_loop_is_stopped_and_located(run, loop):
    with Runner(seconds=0.3) as hasty:
        outcome = run(f"x = 1\n{loop}", hasty)
    assert outcome.problem == "answer.py:2: stopped after 0.3 seconds. Is there an endless loop?"
    assert len(outcome.printed) <= 20_000


def test_a_job_that_gets_on_may_outlast_the_limit(run):
    source = """
import time
from shapes.practice.runner.time_limit import renew
for result in range(15):
    time.sleep(0.1)
    renew()
"""
    with Runner(seconds=1) as hasty:
        assert run(source, hasty).value == 14


def test_prints_come_back_even_from_a_crash(run):
    assert run("import os; print('q', (2, 3)); os._exit(1)").printed == "q (2, 3)\n"


def test_raw_writes_and_breakpoints_do_not_disturb_the_pipes(run):
    assert (
        run("import os; os.write(1, b'noise'); breakpoint(); result = os.read(0, 9)").value == b""
    )


def test_patched_library_does_not_reach_the_next_file(run):
    assert run("import math; math.sqrt = abs; result = math.sqrt(4)").value == 4
    assert run("import math; result = math.sqrt(4)").value == 2


def test_neighbour_is_read_afresh_despite_matching_bytecode(run, tmp_path):
    helper = tmp_path / "helper.py"
    for number in (1, 2):
        helper.write_text(f"result = {number}")
        os.utime(helper, (0, 0))
        if number == 1:
            py_compile.compile(helper)
        assert run("from helper import result").value == number


def test_file_named_like_a_standard_module_is_harmless(run, tmp_path, monkeypatch):
    (tmp_path / "queue.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    with Runner() as fresh:
        assert run("result = 1", fresh).value == 1


def test_worker_that_cannot_start_says_why(run):
    with (
        Runner("runner_jobs:fail_to_warm_up") as broken,
        pytest.raises(InputError, match="no torch"),
    ):
        run("result = 1", broken)


@pytest.mark.parametrize(("work", "seconds"), [("time.sleep(99)", 99), ("sum(range(10**15))", 0.5)])
def test_worker_does_not_outlive_a_killed_parent(tmp_path, work, seconds):
    marker, answer = tmp_path / "pid", tmp_path / "answer.py"
    note_pid = f"pathlib.Path({str(marker)!r}).write_text(str(os.getpid()))"
    answer.write_text(f"import os, pathlib, time\n{note_pid}\n{work}")
    script = (
        "import pathlib, sys; from shapes.practice.runner.runner import Runner\n"
        f"Runner(seconds={seconds}).run({JOB!r}, pathlib.Path(sys.argv[1])); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, answer], stdin=subprocess.PIPE) as parent:
        assert eventually(lambda: marker.exists() and marker.read_text())
        parent.kill()
    assert eventually(lambda: has_ended(int(marker.read_text())))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

"""Each run is a process of its own, since a program takes over `__main__`."""

import json
import subprocess
import sys

import pytest

ECHO = """
import atexit, os, pickle, sys, threading, time
import neighbour

class Own: pass

pickle.loads(pickle.dumps(Own()))
print(sys.argv[1:], os.path.basename(sys.argv[0]), __name__, __file__, __package__, sys.path[0])
print("torch" in sys.modules, input())
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
if "raise" in sys.argv:
    raise KeyError("lost")
sys.exit(int(sys.argv[-1]) if sys.argv[-1].isdecimal() else sys.argv[-1])
"""
TRAIN = """
import os, random, sys
unclosed = open("log.txt", "w")
unclosed.write("kept")
random.seed(0)
import torch
from torch import nn

class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj, self.drop = nn.Linear(12, 1), nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(self.proj(x)).sum(1)

torch.manual_seed(0)
model = Heads()
optimiser = torch.optim.SGD(model.parameters(), 0.001)
for step in range(20):
    x = torch.randn(5, 7, 12)
    loss = (model(x) - x[:, 0, 0]).square().mean()
    loss.backward()
    optimiser.step()
print(loss.item().hex(), random.random())
os.chdir("..")
"""


def run(folder, *arguments, python=False):
    command = [sys.executable, *([] if python else ["-m", "shapes", "run"]), *arguments]
    return subprocess.run(command, cwd=folder, input="typed", capture_output=True, text=True)


@pytest.mark.parametrize(
    "arguments",
    [
        ["app/echo.py", "--json", "-m", "3"],
        ["app/echo.py", "--", "a reason"],
        ["app/echo.py", "raise"],
        ["-m", "app.echo", "--help", "4"],
    ],
)
def test_a_program_sees_and_does_what_it_would_under_python(tmp_path, arguments):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "echo.py").write_text(ECHO)
    (tmp_path / ("" if arguments[0] == "-m" else "app") / "neighbour.py").touch()
    ours, pythons = run(tmp_path, *arguments), run(tmp_path, *arguments, python=True)
    assert "False typed" in ours.stdout
    assert (ours.returncode, ours.stdout) == (pythons.returncode, pythons.stdout)
    assert ours.stderr == pythons.stderr


def test_training_gives_the_same_numbers_and_a_finding_in_the_loss_exits_with_1(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    ours = run(tmp_path, "--json", "--html", "page.html", "train.py")
    assert ours.stderr == run(tmp_path, "train.py", python=True).stdout
    assert ours.returncode == 1
    traces = json.loads(ours.stdout)["traces"]
    assert [len(trace["findings"]) for trace in traces] == [1, 1, 1]
    assert {step["function"] for step in traces[0]["steps"]} == {"<module>", "Heads.forward"}
    assert "Heads.forward" in (tmp_path / "page.html").read_text("utf-8")


def test_a_repeated_call_is_listed_once_and_a_file_left_open_is_flushed(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN + "sys.stdout.close()")
    ours = run(tmp_path, "--calls", "4", "--ignore", "outer-product", "train.py")
    assert (ours.returncode, ours.stdout.count("Heads.forward")) == (0, 1)
    assert ours.stdout.endswith("Traced 4 calls of Heads. No findings in all.\n")
    assert (tmp_path / "log.txt").read_text() == "kept"


def test_an_error_after_the_traced_calls_is_said_to_be_so(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN + "model(x.mT)")
    ours = run(tmp_path, "--ignore", "outer-product", "train.py")
    assert (ours.returncode, "untraced part" in ours.stdout) == (1, True)
    assert "in forward" in ours.stderr
    assert "windows.py" not in ours.stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [(["python", "train.py"], "Leave out `python`"), (["-m", "a/b.py"], "a module's name")],
)
def test_bad_usage(tmp_path, arguments, says):
    ours = run(tmp_path, *arguments)
    assert (ours.returncode, says in ours.stderr) == (2, True)

"""What the README, the home page and the tour show works as typed, in a clone."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from shapes.cli import tour
from shapes.cli.app import app
from shapes.common.usercode import run_source
from shapes.experiments.spellings import measuring
from shapes.practice.catalogue import all_kata

ROOT = Path(__file__).parents[1]
README, HOME = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/index.md"))
SHOWN = re.findall(r"^(shapes [^#\n]+)|`(shapes [^`]+)`", README + HOME, re.MULTILINE)
COMMANDS = sorted({"".join(groups).strip() for groups in SHOWN} | set(tour._NEXT))


def outcome_of(arguments):
    if arguments[0] == "run":  # which ends the threads of its process, as Python does at exit
        ended = subprocess.run([sys.executable, "-m", "shapes", *arguments], capture_output=True)
        return ended.returncode, ended.stdout
    result = CliRunner().invoke(app, arguments, "q\n", catch_exceptions=False)
    return result.exit_code, result.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_works_as_typed(command, tmp_path, monkeypatch, request):
    if command == "shapes tour":
        pytest.skip("it has a test of its own")
    if "hf:" in command and not request.config.getoption("--hub"):
        pytest.skip("it needs the Hugging Face Hub: pass --hub")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(measuring, "_MAX_ROUNDS", 1)
    status, output = outcome_of(shlex.split(command)[1:])
    assert status == ("port.py" in command), output
    assert output.strip()


@pytest.mark.parametrize("page", [README, HOME], ids=["README", "home"])
def test_the_example_prints_a_trace(page, capsys):
    run_source(re.search(r"```python(?: run)?\n(.*?)```", page, re.DOTALL)[1], "example")
    assert re.search(r"view +batch ", capsys.readouterr().out)


def test_the_readme_counts_rightly_and_its_links_lead_somewhere():
    assert f"{len(all_kata())} kata" in README
    assert "Fourteen" in README and len(list(ROOT.glob("docs/walkthroughs/*.md"))) == 14
    links = re.findall(r"\]\(([^)#]+)", README)
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_help_lists_every_command():
    text = CliRunner().invoke(app, ["--help"]).stdout
    commands = get_command(app).commands
    assert sorted(re.findall(r"^  (\w+)  ", text, re.MULTILINE)) == sorted(commands)

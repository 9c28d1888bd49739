import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from shapes.practice.workspace import Workspace


def shapes(*arguments, **environment):
    command = [sys.executable, "-m", "shapes", *arguments]
    env = os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, env=env, check=False)


def test_version():
    assert shapes("--version").stdout == f"shapes {version('transformer-shapes')}\n"


def test_the_shell_completes_commands_and_kata():
    def complete(words):
        place = str(len(words.split()) - 1)
        return shapes(_SHAPES_COMPLETE="complete_bash", COMP_WORDS=words, COMP_CWORD=place).stdout

    assert complete("shapes tra").split() == ["trace", "train"]
    assert complete("shapes kata hint split").split() == ["split_heads"]


def test_an_unknown_command_is_bad_usage():
    done = shapes("trase")
    assert done.returncode == 2
    assert "trace" in done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["mistakes", "--list"]])  # Typer, Rich
def test_a_closed_pipe_is_no_finding(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "shapes", *arguments]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_during_the_first_imports_is_quiet(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    done = shapes("--help", PYTHONPATH=str(tmp_path))
    assert (done.returncode, done.stderr) == (130, "")


def test_the_mistakes_are_listed_without_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    assert "no-scale" in shapes("mistakes", "--list", PYTHONPATH=str(tmp_path)).stdout


@pytest.mark.parametrize(
    ("command", "status"),
    [("drill <&-", 0), ("--version >&-", 0), ("kata list 2>&-", 2), ("drill <&- >&- 2>&-", 0)],
)
def test_a_closed_stream_is_an_empty_one(command, status, tmp_path):
    line = ["sh", "-c", f'"$0" -m shapes {command}', sys.executable]
    done = subprocess.run(line, capture_output=True, cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr) == (status, b"")
    assert b"Error" not in done.stdout


@pytest.mark.parametrize("columns", ["0", "-5", "", "²"])
def test_a_width_that_is_none_is_ignored(columns):
    assert (
        shapes("mistakes", "--list", COLUMNS=columns).stdout == shapes("mistakes", "--list").stdout
    )


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_signs_that_the_terminal_lacks_get_plain_ones(encoding):
    code = "from shapes.cli.streams import *; prepare_streams(); print('★ ✓ ┌─→ █ ν')"
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert printed.strip() == rb"* + +-> # \u03bd"


def test_the_list_of_kata_has_no_escapes_in_cp1252(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shapes("kata", "init")
    listing = shapes("kata", "list", "--core", PYTHONIOENCODING="cp1252").stdout
    assert "> * split_heads" in listing and "\\" not in listing


@pytest.mark.parametrize(
    "words",
    ["kata list", "kata next", "kata hint", "kata solution repeat-kv", "interview progress"],
)
def test_the_short_commands_need_no_parser_and_say_the_same(words, tmp_path, monkeypatch):
    (tmp_path / "pydantic.py").write_text("raise ImportError")
    said = []
    for folder, ending, environment in [("a", "", {"PYTHONPATH": str(tmp_path)}), ("b", "--", {})]:
        Workspace(tmp_path / folder, print).fill()
        monkeypatch.chdir(tmp_path / folder)
        done = shapes(*f"{words} {ending}".split(), **environment)
        said.append((done.returncode, done.stdout, done.stderr))
    assert said[0] == said[1] and said[0][0] == 0


def test_a_word_too_many_is_still_bad_usage():
    done = shapes("kata", "hint", "split_heads", "merge_heads")
    assert done.returncode == 2 and "extra argument" in done.stderr

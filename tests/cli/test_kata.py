import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from shapes.common.errors import InputError
from shapes.practice.catalogue import find_kata, kata_names
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import find_task
from shapes.practice.workspace import Workspace
from tests.cli.terminals import Terminal, shapes

SPLIT = find_kata("split_heads")
DIRECT_VIEW = """\
def split_heads(x, n_heads):
    print("[bold]x is", x.ndim)
    return x.reshape(x.shape[0], n_heads, x.shape[1], -1)
"""
NEEDLESS_COPY = """\
def split_heads(x, n_heads):
    return x.unflatten(-1, (n_heads, -1)).transpose(1, 2).contiguous()
"""
ACCIDENTS = {
    "merge_heads": ("def merge_heads(x)\n", "merge_heads.py:1: SyntaxError"),
    "normalise_rows": ("def normalize_rows(x): ...\n", "defines no function called normalise_rows"),
    "causal_mask": ("x = 1".encode("utf-16-le").decode(), "Save it as UTF-8"),
    "repeat_kv": ("import sys\nsys.exit(0)\n", "repeat_kv.py:2: the code called sys.exit()"),
    "rms_norm": ("def rms_norm(*_):\n    raise SystemExit(0)\n", "sys.exit()"),
}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cd shapes-kata" in shapes("kata", "init")
    monkeypatch.chdir(tmp_path / "shapes-kata")
    return tmp_path / "shapes-kata"


def write(name, source):
    Path(f"{name}.py").write_text(source)


def words(text):
    return " ".join(text.split())


def statuses():
    rows = [line[4:].split() for line in shapes("kata", "list").splitlines()]
    return {row[0]: row[1] for row in rows if row and row[0] in kata_names()}


def test_init_again_adds_what_is_missing_and_keeps_edits():
    write("split_heads", "mine")
    Path("swiglu.py").unlink()
    assert statuses()["swiglu"] == "missing"
    assert "Added 1 kata" in shapes("kata", "init")
    assert Path("split_heads.py").read_text() == "mine"
    assert Path("swiglu.py").read_text() == find_kata("swiglu").starter


def test_init_keeps_a_foreign_conftest_and_says_what_to_add(tmp_path):
    (tmp_path / "conftest.py").write_text("mine = 1")
    assert "import pytest_collect_file" in shapes("kata", "init", str(tmp_path))
    assert (tmp_path / "conftest.py").read_text() == "mine = 1"


def test_list_shows_the_course_in_80_columns():
    assert list(statuses()) == kata_names()
    assert max(map(len, shapes("kata", "list").splitlines())) <= 80
    core = shapes("kata", "list", "--core")
    assert "> ★ split_heads" in core and "swiglu" not in core


@pytest.mark.parametrize("columns", [40, 60])
def test_a_narrow_list_has_one_whole_line_for_each_kata(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = shapes("kata", "list").splitlines()
    assert max(map(len, lines)) <= columns and len(lines) < len(kata_names()) + 20
    assert statuses() == dict.fromkeys(kata_names(), "to")


def test_hints_come_one_at_a_time():
    assert SPLIT.summary in shapes("kata", "next")
    for shown in (1, 2, 3, 3):
        text = words(shapes("kata", "hint"))
        assert [words(hint) in text for hint in SPLIT.hints] == [n < shown for n in range(3)]


def test_solution_leaves_the_file_alone():
    text = words(shapes("kata", "solution", "./split_heads.py"))
    assert words(SPLIT.solution) in text and words(SPLIT.reason) in text
    assert Path("split_heads.py").read_text() == SPLIT.starter


def test_each_reset_keeps_its_own_backup():
    for version in (b"first", b"\xff second"):
        Path("split_heads.py").write_bytes(version)
        backup = shapes("kata", "reset", "split_heads").split()[-1]
        assert Path(backup).read_bytes() == version
    assert "kept" not in shapes("kata", "reset", "split_heads")
    assert len(list(Path(".shapes/backups").iterdir())) == 2
    assert Path("split_heads.py").read_text() == SPLIT.starter


@pytest.mark.parametrize("command", ["check", "watch", "hint", "solution", "reset"])
def test_mistyped_name_suggests_the_nearest(command):
    with pytest.raises(InputError, match="Did you mean 'split_heads'"):
        shapes("kata", command, "split-head")


def test_outside_a_workspace_only_hints_and_solutions_work(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert "hint 1 of 3" in shapes("kata", "hint", "swiglu")
    with pytest.raises(InputError, match="shapes kata init"):
        shapes("kata", "list")


def test_damaged_progress_is_reported_once():
    Path(".shapes/progress.json").write_text("{")
    assert "was damaged" in shapes("kata", "list")
    assert "was damaged" not in shapes("kata", "list")


def test_commands_without_tensors_do_not_import_torch():
    script = """
import sys
from shapes.cli.app import app
for command in sys.argv[1:]:
    app(command.split(), standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    kata = ["init", "list", "next", "hint", "solution", "reset swiglu"]
    commands = [*(f"kata {command}" for command in kata), "interview"]
    subprocess.run([sys.executable, "-c", script, *commands], check=True, capture_output=True)


def test_check_grades_every_edited_kata_past_any_accident():
    write("split_heads", DIRECT_VIEW)
    write("swiglu", find_kata("swiglu").solution)
    write("route_to_experts", "import os; os._exit(0)")
    for name, (source, _) in ACCIDENTS.items():
        write(name, source)
    text = words(shapes("kata", "check", status=1))
    for expected in ("split_heads.py:3", "[bold]x is 3", "swiglu passed", "ended the process"):
        assert expected in text
    assert [message for _, message in ACCIDENTS.values() if message not in text] == []
    assert "apply_rope" not in text

    assert (statuses()["swiglu"], statuses()["split_heads"]) == ("passed", "failing")
    assert list(json.loads(Path(".shapes/progress.json").read_text())["traps"]) == ["split_heads"]
    write("swiglu", "# broken since")
    assert statuses()["swiglu"] == "unchecked"


def test_check_gives_no_diagnosis_while_a_round_runs(workspace):
    Session(Workspace(workspace, pytest.fail).progress).start(find_task("implement"), 0, 45)
    write("split_heads", DIRECT_VIEW)
    write("merge_heads", find_kata("merge_heads").solution)
    text = words(shapes("kata", "check", status=1))
    assert "split_heads failed. No hints" in text and "merge_heads passed" in text
    assert "split_heads.py:3" not in text and "Another spelling" not in text


def test_names_are_read_as_people_type_them():
    assert "split_heads, hint 1" in shapes("kata", "hint", "Split-Heads.PY")
    with pytest.raises(InputError, match="Did you mean 'grouped_query_attention'"):
        shapes("kata", "hint", "gqa")
    assert "Added" in shapes("kata", "init", "~no-such-user")


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_plain_pytest_has_a_test_for_each_kata_and_skips_none():
    write("split_heads", DIRECT_VIEW)
    write("swiglu", find_kata("swiglu").solution)
    for name, (source, _) in ACCIDENTS.items():
        write(name, source)
    assert run_pytest("--junitxml=report.xml").returncode == 1
    report = {
        case.get("name").removeprefix("test_"): {child.tag: words(child.text) for child in case}
        for case in ElementTree.parse("report.xml").iter("testcase")
    }
    assert sorted(report) == sorted(kata_names())
    assert report.pop("swiglu") == {}
    assert all(list(outcome) == ["failure"] for outcome in report.values())
    assert "split_heads.py:3" in report["split_heads"]["failure"]
    assert all(message in report[name]["failure"] for name, (_, message) in ACCIDENTS.items())
    assert statuses()["swiglu"] == "passed"


def test_pytest_never_imports_an_answer_even_if_it_is_named():
    write("split_heads", "import os; os._exit(7)")
    result = run_pytest("--collect-only", "split_heads.py")
    assert (result.returncode, result.stdout.split()[0]) == (0, "split_heads.py::test_split_heads")


def test_watch_follows_saves_and_moves_on_after_a_pass():
    with Terminal("kata", "watch") as terminal:
        assert SPLIT.summary in terminal.until("Watching")
        (worker,) = terminal.workers()

        write("split_heads", DIRECT_VIEW)
        screen = terminal.until("Watching")
        assert screen.count("split_heads failed") == 1 and "split_heads.py:3" in screen
        terminal.send("\x1b[H")  # the Home key is not an h
        terminal.send("h")
        terminal.until("hint 1 of 3")
        terminal.until("Watching")

        # A save by rename that keeps the old time, so that cached bytecode would look fresh.
        before = Path("split_heads.py").stat()
        Path("draft").write_text(NEEDLESS_COPY.ljust(before.st_size))
        os.utime("draft", ns=(before.st_atime_ns, before.st_mtime_ns))
        Path("draft").replace("split_heads.py")
        screen = terminal.until("Watching")
        review, _, following = re.sub(r"\x1b\[[\d;]*m", "", screen).partition("Yours")
        assert "split_heads passed" in review and "Edit merge_heads.py" in following
        assert "contiguous()" in review and "batch n_heads seq d_head" in review
        assert set(re.findall(r"\w+\.py", review)) == {"split_heads.py"}
        assert "Yours copies 480 B in 1 step; the solution copies nothing." in screen
        assert f"1 of {len(kata_names())} passed" in screen

        terminal.send("n")
        terminal.until("Edit normalise_rows.py")
        assert "normalise_rows, hint 1" in shapes("kata", "hint")
        assert terminal.workers() == [worker]
        Session(Workspace(Path.cwd(), pytest.fail).progress).start(find_task("implement"), 0, 45)
        terminal.send("h")
        assert "hint 2" not in terminal.until("No hints")
        terminal.sendeof()
        assert terminal.exit_status() == 0
    assert not worker.is_running()


def test_ctrl_c_ends_watch_and_its_worker():
    with Terminal("kata", "watch", "swiglu") as terminal:
        terminal.until("Edit swiglu.py")
        (worker,) = terminal.workers()
        terminal.sendintr()
        assert terminal.exit_status() == 130
    assert not worker.is_running()

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from shapes.api import notebook as in_notebook
from shapes.common.errors import InputError
from shapes.practice.catalogue import all_kata, find_kata, kata_names
from shapes.practice.notebooks.cells import answer_in
from shapes.practice.notebooks.writing import starter_cell
from shapes.practice.workspace import Workspace
from tests.cli.terminals import shapes

WRONG = "def merge_heads(x):\n    return x.reshape(x.size(0), x.size(2), -1)  # <b>[red]"
RIGHT = "def split_heads(x, n):\n    return torch.stack(x.chunk(n, dim=-1), dim=1)"


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "jupyter lab notebooks" in shapes("kata", "init", ".", "--notebooks")
    return sorted(Path("notebooks").iterdir())


def test_the_commands_that_init_prints_work_one_after_the_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shapes("kata", "init", "--notebooks").split()
    assert list(Path(words[words.index("cd") + 1], words[words.index("lab") + 1]).glob("*.ipynb"))


def execute(cells, folder):
    """Gives what each cell shows, in each of its forms."""
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    outputs = ((cell.source, cell.get("outputs", ())) for cell in notebook.cells)
    return [
        (
            source,
            " ".join("".join(o.get("text") or "".join(o.data.values()) for o in shown).split()),
        )
        for source, shown in outputs
    ]


def code(*sources):
    return [nbformat.v4.new_code_cell(source) for source in sources]


def test_each_track_has_a_valid_notebook_and_all_run_as_written_then_with_answers(notebooks):
    read = [nbformat.read(file, as_version=4) for file in notebooks]
    for notebook in read:
        nbformat.validate(notebook)
    assert len(read) == len({kata.track for kata in all_kata()})
    as_written = [
        {**cell, "id": f"{n}-{cell.id}"} for n, nb in enumerate(read) for cell in nb.cells
    ]
    Path("swiglu.py").write_text("# from my editor")
    then = code(
        RIGHT,
        "kata.check('split_heads')",
        WRONG,
        "kata.check('merge_heads')",
        "kata.hint('merge_heads'); kata.solution('merge_heads')",
        find_kata("swiglu").solution,
        "kata.check('swiglu')",
        starter_cell(find_kata("split_heads")),
        "kata.check('split_heads'); kata.check('split_head')",
    )
    shown = execute([*map(nbformat.from_dict, as_written), *then], "notebooks")

    untouched = [text for _, text in shown[: len(as_written)] if text]
    assert len(untouched) == len(kata_names()) and all("still the starter" in t for t in untouched)
    _, passed, _, failed, helped, _, beside, _, again = (text for _, text in shown[-len(then) :])
    assert "split_heads passed" in passed and "merge_heads.py:2" in failed
    assert "&lt;b&gt;[red]" in failed
    assert "hint 1 of 3" in helped and "Why it works" in helped
    assert "swiglu passed" in beside and "stays as it is" in beside
    assert "Did you mean 'split_heads'" in again

    workspace = Workspace(Path(), pytest.fail)
    statuses = {state.kata.name: state.status for state in workspace.states()}
    assert (statuses["split_heads"], statuses["merge_heads"]) == ("passed", "failing")
    progress = workspace.progress.read()
    assert progress.of("swiglu").passed and progress.of("merge_heads").hints == 1
    assert Path("swiglu.py").read_text() == "# from my editor"


def test_a_notebook_uploaded_alone_makes_a_workspace(tmp_path, monkeypatch, runner, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(in_notebook, "_cells_run", lambda: [WRONG])
    monkeypatch.setattr(in_notebook, "_runner", lambda: runner)
    in_notebook.check("merge_heads")
    assert "merge_heads failed" in capsys.readouterr().out
    assert (tmp_path / "shapes-kata" / "merge_heads.py").read_text() == WRONG


def test_init_again_touches_no_notebook_and_adds_only_kata_that_none_has(notebooks):
    first = notebooks[0]
    first.write_text(mine := first.read_text().replace('check(\\"merge_heads', "was here"))
    assert "Added 1 notebook." in shapes("kata", "init", "--notebooks")
    assert first.read_text() == mine
    added = nbformat.read(first.with_stem(f"{first.stem}-2"), as_version=4)
    assert [c.source for c in added.cells if "check(" in c.source] == ['kata.check("merge_heads")']


def test_an_answer_brings_what_it_uses_from_other_cells_and_nothing_else():
    cells = [
        "import torch\nimport os\nx = 1 / 0\nAXIS = 0",
        "AXIS = 1\ndef stack(parts):\n    return torch.stack(parts, AXIS)\nprint('tried')",
        "def split_heads(x, n):\n    return stack(x.chunk(n, -1))",
        "half typed (",
    ]
    kata = find_kata("split_heads")
    used = "import torch\nAXIS = 1\ndef stack(parts):\n    return torch.stack(parts, AXIS)\n"
    assert answer_in(cells, kata) == used + cells[2]
    assert answer_in([*cells, "def split_heads(x"], kata) == "def split_heads(x"
    with pytest.raises(InputError, match="No cell that defines split_heads"):
        answer_in(cells[:2], kata)


def test_a_class_from_an_earlier_cell_brings_the_imports_that_later_cells_repeat():
    cells = [
        "from torch import nn\nWIDTH: int = 4\nclass Attention(nn.Module):\n    width = WIDTH",
        "from torch import nn\nclass Block(nn.Module):\n    part = Attention",
    ]
    exec(answer_in(cells, find_kata("transformer_block")), names := {})
    assert names["Block"].part.width == 4

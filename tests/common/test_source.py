import ast

import einops
import pytest
import torch

import shapes.models.mha.reshape
from shapes.common import usercode
from shapes.common.edits import Edit, changed_lines
from shapes.common.frames import owner_of, raised_at
from shapes.common.source import Source, line_at, source_of


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_statements_and_comments(end):
    source = Source.from_text(end.join(["# top", "\fx = f(  # why", "    '#',", ")", "y = 1"]))
    assert [source.statement_lines(n) for n in (3, 5)] == [(2, 4), (5, 5)]
    assert [source.code(n) for n in (2, 3)] == ["x = f(", "'#',"]
    assert {n: comment.text for n, comment in source.comments.items()} == {1: "# top", 2: "# why"}
    assert ast.unparse(source.statement(3)) == "x = f('#')"


def test_a_file_with_latin_1_in_a_comment_still_has_lines(tmp_path):
    file = tmp_path / "model.py"
    file.write_bytes("x = 1\ny = 2\nz = 3  # café\n".encode("latin-1"))
    assert source_of(str(file)).code(3) == "z = 3"


def test_text_that_was_run_can_be_cited():
    namespace = usercode.run_source("def f():\n    return 1 / 0\n", "an example")
    with pytest.raises(ZeroDivisionError) as caught:
        namespace["f"]()
    assert line_at(*raised_at(caught.value)[0]) == "return 1 / 0"


def test_owners():
    modules = [shapes.models.mha.reshape, pytest, torch.nn, einops, ast, usercode]
    owners = ["user", "installed", "library", "library", "library", "shapes"]
    assert [owner_of(module.__file__) for module in modules] == owners


def test_an_edit_must_be_unambiguous():
    source = "a = 1\nb = 1\n"
    with pytest.raises(ValueError, match="occurs 2 times"):
        Edit("1", "2").apply(source)
    assert Edit("1", "2", everywhere=True).apply(source) == "a = 2\nb = 2\n"
    assert changed_lines(source, Edit("1", "2", line=2).apply(source)) == (2,)


def test_a_method_is_read_by_itself_as_it_would_be_in_its_file():
    text = '''class Model:
    @staticmethod  # kept
    def forward(x):
        """Its text
# is no comment."""
        return f(  # why
            x,
        )
'''
    source, space = Source.from_text(text), {}
    exec(text, space)
    assert source.definition(space["Model"].forward.__code__).lineno == 3
    assert [source.statement_lines(n) for n in (2, 5, 7)] == [(2, 2), (4, 5), (6, 8)]
    shown = [source.code(n) for n in (2, 5, 6)]
    assert shown == ["@staticmethod", '# is no comment."""', "return f("]

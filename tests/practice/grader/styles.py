"""Right answers in many styles, each with mistakes that its author might make.

In answers/*.txt, a line `=== KATA: TITLE` starts a right answer (MHA and GQA need no `KATA:`).
After it, each line `- OLD => NEW` is a wrong answer: the right one with every OLD replaced.
`&&` joins several replacements, and `\\n` is a line break. The faulty lines are the changed ones,
or those that NEW marks with `# fault`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from shapes.practice.catalogue import Kata, find_kata
from tests.benchmarks.mutating import Mutant

FOLDER = Path(__file__).parent / "answers"
SETS = sorted(file.stem for file in FOLDER.glob("*.txt"))


@dataclass(frozen=True)
class Style:
    name: str
    kata: Kata
    source: str
    mistakes: tuple[Mutant, ...]
    faulty_lines = ()


def read_styles(name):
    """`name` is one of SETS, or the path of such a file."""
    text = (FOLDER / f"{name}.txt" if name in SETS else Path(name)).read_text(encoding="utf-8")
    styles = []
    for block in text.split("=== ")[1:]:
        title, *lines = block.splitlines()
        source = "".join(f"{line}\n" for line in lines if not line.startswith("- "))
        named = re.findall(r"(?m)^(?:def )?(\w+_(?:head|query)_attention)\b", source)
        kata = find_kata(named[-1] if named else title.partition(":")[0])
        edits = [line[2:] for line in lines if line.startswith("- ")]
        styles.append(Style(title, kata, source, tuple(_mistake(source, edit) for edit in edits)))
    return styles


def _mistake(right, edit):
    wrong = right
    for replacement in edit.replace("\\n", "\n").split(" && "):
        old, _, new = replacement.partition(" =>")
        assert old in wrong, edit
        wrong = wrong.replace(old, new.removeprefix(" "))
    lines = dict(enumerate(wrong.splitlines(), start=1))
    marked = [number for number, line in lines.items() if line.endswith("# fault")]
    changed = [number for number, line in lines.items() if line not in right.splitlines()]
    assert marked or changed, edit
    return Mutant(wrong, tuple(marked or changed))

"""A starter that a release wrote counts as untouched, however it has been reworded since.

released_starters.txt has a name and a fingerprint on each line. A release only adds lines.
"""

from pathlib import Path

from shapes.practice.catalogue import find_kata, kata_names
from shapes.practice.workspace import starter_fingerprints

RELEASED = Path(__file__).with_name("released_starters.txt").read_text().splitlines()


def test_every_released_starter_is_recognised():
    lost = [
        f'{name} = ["{released}"]'
        for name, released in map(str.split, RELEASED)
        if released not in starter_fingerprints(find_kata(name))
    ]
    assert not lost, "Add to lessons/earlier_starters.toml:\n" + "\n".join(lost)


def test_no_starter_is_taken_for_that_of_another_kata():
    every = [each for name in kata_names() for each in starter_fingerprints(find_kata(name))]
    assert len(set(every)) == len(every)

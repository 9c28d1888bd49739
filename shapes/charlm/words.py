"""Reading a word list: one word a line, however it was typed or saved. Needs no torch."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from shapes.common.errors import InputError
from shapes.common.units import format_bytes, plural

MAX_FILE_BYTES = 8 * 2**20
MAX_WORD_LENGTH = 100
MAX_CHARACTERS = 10_000
MOST_SHOWN_CHARACTERS = 20
MOST_SAMPLE_LINES = 3

# Byte-order marks, soft hyphens, zero-width spaces and direction marks come along unseen with
# pasted text. The joiners U+200C and U+200D stay: Persian and Indic words are spelled with them.
_INVISIBLE = re.compile("[\ufeff\u00ad\u200b\u200e\u200f\u2060]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_SIGNS_OF_A_TABLE = {
    "commas": re.compile("[,，、،]"),
    "semicolons": re.compile(";"),
    "tabs": re.compile("\t"),
    "| signs": re.compile(r"\|"),
    "a number beside the word": re.compile(r"^\d+[.):]? | \d[\d.]*$"),
}


@dataclass(frozen=True, slots=True)
class WordList:
    name: str
    words: tuple[str, ...]  # in file order, repeats included
    notes: tuple[str, ...] = ()  # what was read in a way that the user may not have meant


def built_in_words() -> WordList:
    text = Path(__file__).with_name("us_names_2017.txt").read_text(encoding="utf-8")
    return WordList(
        "US given names of 2017, from the Social Security Administration", tuple(text.split())
    )


def read_words(path: Path, encoding: str = "utf-8") -> WordList:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a text file with one word a line.")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to ask for
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {format_bytes(MAX_FILE_BYTES)}.")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    return parse_words(text, path.name)


def parse_words(text: str, name: str) -> WordList:
    _refuse_control_characters(text, name)
    lines = [line.strip() for line in normalise(text).splitlines()]
    _refuse_a_table(lines, name)
    words = [" ".join(_unquoted(line).split()) for line in lines]
    for number, word in enumerate(words, start=1):
        if len(word) > MAX_WORD_LENGTH:
            raise InputError(
                f"{name}, line {number}: {len(word):,} characters are over the limit of "
                f"{MAX_WORD_LENGTH} for a word. Put each word on its own line."
            )
    if not any(words):
        raise InputError(f"{name} is empty. It needs one word a line.")
    if (distinct := len(set("".join(words)))) > MAX_CHARACTERS:
        raise InputError(
            f"{name} uses {distinct:,} different characters; the limit is {MAX_CHARACTERS:,}."
        )
    return WordList(name, tuple(word for word in words if word), _other_than_letters(words))


def normalise(text: str) -> str:
    """Lower case with composed accents, so that a letter is one token however it was typed."""
    lower = _INVISIBLE.sub("", text).lower()
    # Python lowers the Turkish İ to an i with a second dot above it.
    return unicodedata.normalize("NFC", lower.replace("i\u0307", "i"))


def _unquoted(line: str) -> str:
    """Spreadsheets may quote every cell of a one-column export."""
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line


def _refuse_control_characters(text: str, name: str) -> None:
    if found := _CONTROL.search(text):
        line = len(text[: found.end()].splitlines())
        raise InputError(
            f"{name}, line {line}: control character U+{ord(found[0]):04X}. The file is not plain "
            "text, or has another encoding: try --encoding utf-16 or --encoding cp1252."
        )


def _refuse_a_table(lines: list[str], name: str) -> None:
    filled = sum(map(bool, lines))
    if "".join(set("".join(lines))).isalpha():
        return
    for sign, pattern in _SIGNS_OF_A_TABLE.items():
        numbers = [number for number, line in enumerate(lines, start=1) if pattern.search(line)]
        if numbers and 2 * len(numbers) >= filled:
            raise InputError(
                f"{name} has {sign}, as a table or a run-on list does "
                f"({_sample(lines, numbers[0])}). Keep one column, with one word a line."
            )


def _other_than_letters(lines: list[str]) -> tuple[str, ...]:
    """A note, since a count, a bullet or a title is learnt as if it were part of a word."""
    others = {character for character in set("".join(lines)) if not _is_letter(character)}
    if not others:
        return ()
    numbers = [number for number, line in enumerate(lines, start=1) if not others.isdisjoint(line)]
    samples: list[str] = []
    unshown = {character for character in others if not character.isdigit()}
    for number in numbers:  # the first, and then those that show something new
        if len(samples) < MOST_SAMPLE_LINES and (not samples or unshown & set(lines[number - 1])):
            samples.append(_sample(lines, number))
            unshown -= set(lines[number - 1])
    names = list(dict.fromkeys(map(_character_name, sorted(others))))
    more = " and more" if len(names) > MOST_SHOWN_CHARACTERS else ""
    return (
        f"Characters other than letters are in {plural(len(numbers), 'line')}, and are learnt as "
        f"part of the words: {', '.join(names[:MOST_SHOWN_CHARACTERS])}{more} "
        f"({'; '.join(samples)}).",
    )


def _is_letter(character: str) -> bool:
    """Accents, vowel signs and joiners count."""
    return unicodedata.category(character)[0] in "LM" or character in "\u200c\u200d"


def _character_name(character: str) -> str:
    return "digits" if character.isdigit() else "space" if character == " " else repr(character)


def _sample(lines: list[str], number: int) -> str:
    return f"line {number} is {lines[number - 1][:40]!r}"

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from typer.testing import CliRunner

from shapes.cli.app import app
from shapes.common.edits import Edit
from shapes.common.errors import InputError
from shapes.models.decoder.mistakes import MISTAKES, Mistake, edited_lines, with_mistake
from tests.models.decoder.checkpoints import TOKENS


def cached_logits(model):
    cache = model.new_cache()
    return torch.cat([model(piece, cache) for piece in TOKENS.split([9, 1, 1], dim=1)], dim=1)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_keeps_the_shapes_and_changes_the_logits(model, name):
    before = cached_logits(model)
    mistaken = with_mistake(model, MISTAKES[name])
    after = cached_logits(mistaken)
    assert after.shape == before.shape
    assert (after - before).abs().max() > 0.1
    assert 1 <= len(edited_lines(MISTAKES[name])) <= 2
    assert mistaken.lm_head.weight is model.lm_head.weight
    assert torch.equal(cached_logits(model), before)


def test_a_harmless_edit_changes_nothing(model):
    harmless = Mistake("", Edit("k.mT", "k.transpose(-1, -2)"))
    assert torch.equal(cached_logits(with_mistake(model, harmless)), cached_logits(model))


@pytest.fixture
def mistakes(folder):
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(31)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    command = ["mistakes", "--checkpoint", str(folder), "--tokens", "5"]
    return lambda *more: CliRunner().invoke(app, [*command, *more], catch_exceptions=False).stdout


def test_the_command_shows_the_edit_and_both_texts(mistakes, model):
    text = mistakes("kv-heads-tiled", "--prompt", "w3 w1 w4")
    correct, mistaken = [line.strip(" >") for line in text.splitlines() if " > " in line]
    written = model.generate(torch.tensor([[3, 1, 4]]), 5)[0].tolist()
    assert correct == " ".join(f"w{token}" for token in written)
    assert mistaken.startswith("w3 w1 w4 ")
    assert mistaken != correct
    assert "+ k = k.repeat(1, group, 1, 1)" in text


def test_the_command_lists_mistakes_and_refuses_bad_input(mistakes):
    listed = mistakes("--list")
    assert all(name in listed for name in MISTAKES)
    with pytest.raises(InputError, match="Did you mean 'no-scale'"):
        mistakes("noscale")
    with pytest.raises(InputError, match="prompt must have"):
        mistakes("--prompt", "")

"""How often `shapes.diff` finds and fixes one planted bug in a port of a transformers model.

    python -m tests.benchmarks.differences [BATCH ...] [--no-fix] [--show] [--only TEXT]

A batch is a folder of ports/. The engine was tuned on every batch but held_out, so only that one
gives a fair figure, and only for as long as nobody tunes on it. The ports and bugs are
model-written; those of full size download their checkpoints. A bug's rank is that of its line in
the ranking, before any fix is tried. A fix counts if the port, saved with it and loaded again,
equals the reference on other inputs.
"""

import argparse
import functools
import runpy
import tempfile
import time
import tomllib
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers

from shapes.experiments.diff.judging import compare
from shapes.experiments.diff.recording import Inputs
from shapes.render.console import plain_text
from shapes.render.diff.terminal import diff_view
from shapes.render.diff.wording import paragraphs_of

PORTS = Path(__file__).with_name("ports")
VOCAB = 61


class Weights(dict):
    def under(self, prefix):
        return Weights({k.removeprefix(prefix): w for k, w in self.items() if k.startswith(prefix)})


def draw_inputs(entry, config, seed):
    torch.manual_seed(seed)
    kind, (batch, seq) = entry["inputs"], entry.get("shape", (3, 9))
    ids = torch.randint(*((1000, 20_000) if "pretrained" in entry else (2, VOCAB)), (batch, seq))
    mask = (torch.arange(seq) < torch.tensor([[2 * seq // 3], [seq], [seq // 2]])).long()
    tokens = "batch seq"
    if kind == "images":
        return {torch.randn(2, 3, config.image_size, config.image_size): "batch rgb height width"}
    if kind == "sound":
        frames = 2 * config.max_source_positions
        return {torch.randn(2, config.num_mel_bins, frames): "batch n_mels frames"}
    return {
        "tokens": {ids: tokens},
        "padded": {ids: tokens, mask: tokens},
        "left-padded": {ids: tokens, mask.flip(1): tokens},
        "two sequences": {ids: tokens, mask: tokens, ids[:, :7].flip(0): "batch target_seq"},
    }[kind]


def build(entry):
    kind = getattr(transformers, entry["reference"])
    if "pretrained" in entry:
        return kind.from_pretrained(entry["pretrained"], dtype=torch.float32)
    settings = {"vocab_size": VOCAB, "attn_implementation": entry["attention"], **entry["config"]}
    model = kind(kind.config_class(**settings)).eval()
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        weight.data.normal_(float(weight.dim() == 1 and "bias" not in name), 0.25)
    return model


def reference_of(entry):
    model = build(entry)

    def reference(first, mask=None, targets=None):
        if entry["inputs"] == "sound":
            return model.encoder(first)[0]
        if targets is not None:
            return model(first, attention_mask=mask, decoder_input_ids=targets)[0]
        if mask is not None:
            return model(first, attention_mask=mask)[0] * mask[..., None]
        return model(first)[0]

    return model, reference


def load(source, model, folder):
    file = Path(tempfile.mkdtemp(dir=folder)) / "port.py"
    file.write_text(source)
    weights = Weights({name: weight.clone() for name, weight in model.state_dict().items()})
    return functools.partial(runpy.run_path(str(file))["model"], weights, model.config)


def is_right(port, reference, inputs, entry):
    try:
        have, want = port(*inputs), reference(*inputs)
    except Exception:
        return False
    room = 1e-4 * want.abs().max().item() if "pretrained" in entry else 2e-4  # for its many layers
    return have.shape == want.shape and torch.allclose(have, want, atol=room)


def score_port(file, entry, options, folder):
    model, reference = reference_of(entry)
    named = draw_inputs(entry, model.config, seed=1)
    inputs = Inputs(list(named), dict(enumerate(named.values())))
    others = draw_inputs(entry, model.config, seed=2)
    right, score = file.read_text(), Counter()
    port = load(right, model, folder)
    assert is_right(port, reference, named, entry), f"{file.name} is wrong as it is"
    score["false alarms"] += compare(port, reference, inputs, fix=False).verdict != "agree"
    for old, new in entry["bugs"]:
        if options.only not in f"{file.stem} {new}":
            continue
        assert right.count(old) == 1, f"{old!r} must be in {file.name} once"
        source, line = right.replace(old, new), right[: right.index(old)].count("\n") + 1
        port = load(source, model, folder)
        assert not is_right(port, reference, named, entry), f"{new!r} is no bug in {file.name}"
        if options.check:
            continue
        start = time.process_time()
        result = compare(port, reference, inputs, fix=not options.no_fix)
        seconds = time.process_time() - start
        ranked = [suspect.location.line for suspect in result.parting.suspects]
        rank = ranked.index(line) + 1 if line in ranked else 99
        is_fixed = False
        if fix := result.fix:
            lines = source.splitlines()
            lines[fix.line - 1] = fix.text
            is_fixed = is_right(load("\n".join(lines), model, folder), reference, others, entry)
        score.update(
            {
                "bugs": 1,
                "caught": result.verdict != "agree",
                "ranked first": rank == 1,
                "in the first two": rank <= 2,
                "in the first two or fixed": rank <= 2 or is_fixed,
                "fixed": is_fixed,
                "fixed on its own line": is_fixed and fix.line == line,
                "false fixes": bool(fix) and not is_fixed,
            }
        )
        outcome = f"rank {rank if rank < 99 else '-':<2} {'fixed' * is_fixed:5}"
        print(f"{file.stem:18} line {line:<3} {outcome} {seconds:4.1f} s  {new[:48]}")
        if options.show:
            print(plain_text(diff_view(paragraphs_of(result)), 100), end="\n\n")
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("batches", nargs="*", default=["held_out"])
    parser.add_argument("--no-fix", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each explanation")
    parser.add_argument("--only", default="", help="a part of a port's name or of a bug's text")
    parser.add_argument("--check", action="store_true", help="only check that the bugs are bugs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for batch in options.batches:
            score = Counter()
            for name, entry in tomllib.loads((PORTS / batch / "bugs.toml").read_text()).items():
                score.update(score_port(PORTS / batch / f"{name}.py", entry, options, folder))
            print(f"{batch}: " + ", ".join(f"{int(n)} {what}" for what, n in score.items()))


if __name__ == "__main__":
    main()

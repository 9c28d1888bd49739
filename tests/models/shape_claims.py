"""Our own files are held to more than `shapes annotate --check` asks of anybody's.

Every claim must run, and be word for word what the tracer says, the order in a product included.
"""

import re
from pathlib import Path
from types import SimpleNamespace

from shapes.comments import claims
from shapes.comments.checking import check_comments
from shapes.comments.notation import ANY_AXES
from shapes.comments.observing import Observer
from shapes.common.source import source_of
from shapes.tracer.recorder import Recorder

VOCABULARY = {
    *("batch", "seq", "q_seq", "kv_seq", "past", "d_model", "n_heads", "n_kv_heads", "group"),
    *("d_head", "d_q", "d_kv", "d_ff", "vocab", "context", "d_embed", "d_hidden"),
}


def claims_in(path):
    found = claims.claims_in(source_of(str(path)), VOCABULARY)
    return [claim for claim in found if not claim.is_above]


def observe(path, call, recorder):
    """The run, and each claim with every value that it spoke of."""
    observer = Observer(str(path).__eq__)
    with observer.beside(recorder):
        call()
    [run] = observer.runs
    instances = claims.Instances(source_of(str(path)), claims_in(path), recorder.ops)
    found = [each for seen in run.calls for each in instances.of(seen)]
    return run, [(each.claim, value) for each in found for value in each.candidates]


def caught_untraced(path, call):
    """For tensors that a recorder cannot take: only their shapes and their own names."""

    def value(tensor):
        return SimpleNamespace(shape=tensor.shape, names=getattr(tensor, "names", ()))

    return observe(path, call, SimpleNamespace(ops=[], value=value))[1]


def compared(path, call, axes, sizes, same):
    """Run `call` traced. Gives the claims that applied, and a sentence for each wrong line.

    `same` defines names by others, as in `{"n_heads": "n_kv_heads*group"}`.
    """
    with Recorder(axes, sizes) as recorder:
        run, caught = observe(path, call, recorder)
    name = Path(path).name
    wrong = {s.location.line: s.reason for s in check_comments([run]).stale}
    for claim, value in caught:
        seen = [axis.name for axis in run.axes(value)]
        if not _agrees(claim.shape.axes, seen, same):
            wrong[claim.line] = f"it is {' '.join(seen)}, not {claim.shape.text}"
    return {claim for claim, _ in caught}, [f"{name}:{n}: {why}" for n, why in wrong.items()]


def _agrees(written, seen, same):
    def spelt_out(axis):
        for name, meaning in same.items():
            axis = re.sub(rf"\b{re.escape(name)}\b", meaning, axis)
        return axis

    if written[:1] == (ANY_AXES,):
        written, seen = written[1:], seen[1 - len(written) :]
    return list(map(spelt_out, written)) == list(map(spelt_out, seen))

"""The time and memory of `shapes.diff` on a port of SmolLM2-135M, at batch 2 and seq 48.

Time is CPU time on one thread, over that of the two plain passes. Memory is the rise of the
process's peak, which needs Linux, over the bytes of all tensors that the two passes compute.
Exits with 1 if a target is missed. The checkpoint is downloaded on first use.
"""

import functools
import gc
import re
import runpy
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

import shapes
from shapes.experiments.diff.recording import Inputs, record
from tests.benchmarks.differences import PORTS, Weights

AGREEING, DIFFERING, MEMORY = 4, 60, 1
BUGS = {
    "agrees": ("", ""),
    "keys tiled": ("k.repeat_interleave(3, dim=2)", "k.repeat(1, 1, 3, 1)"),
    "a sign in RoPE": ("low * cos - high", "low * cos + high"),
    "no fix in the table": ("F.silu(gate) * up", "gate.tanh().square() * up.abs()"),
    "after the last layer": ('norm(x, w["model.norm.weight"])', 'x * w["model.norm.weight"]'),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(action):
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before, start = megabytes("VmRSS"), time.process_time()
    result = action()
    return result, time.process_time() - start, megabytes("VmHWM") - before


def activations(function, ids):
    nodes = record(function, Inputs([ids])).tape.nodes
    return sum(n.size * n.dtype.itemsize for n in nodes if n.site and not n.is_view) / 2**20


@torch.no_grad()
def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M", dtype=torch.float32)
    ids, right = torch.randint(100, 20_000, (2, 48)), (PORTS / "full_size/smollm.py").read_text()
    weights, has_missed = Weights(model.state_dict()), False

    def reference(ids):
        return model(ids).logits

    for name, (old, new) in BUGS.items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "port.py")
            file.write_text(right.replace(old, new))
            port = functools.partial(runpy.run_path(str(file))["model"], weights, model.config)
            total = activations(port, ids) + activations(reference, ids)
            plain = min(measured(lambda p=port: (p(ids), reference(ids)))[1] for _ in range(2))
            diff = functools.partial(shapes.diff, port, reference, {ids: "batch seq"})
            result, seconds, peak = measured(diff)
        line = right[: right.index(old)].count("\n") + 1
        is_found = result.agrees if not old else line in [n for _, n in result.locations[:2]]
        target = DIFFERING if old else AGREEING
        has_missed |= not is_found or seconds > target * plain or peak > MEMORY * total
        print(
            f"{name:21} time {seconds / plain:4.1f} (target {target:2})  "
            f"memory {peak:3.0f} MB, {peak / total:.2f} of all activations  "
            f"{'right' if is_found else 'WRONG'}{', fixed' * bool(result.fix)}",
            flush=True,
        )
    sys.exit(has_missed)


if __name__ == "__main__":
    main()

"""How long short commands take, over the time of `import torch`."""

import statistics
import subprocess
import sys
import tempfile
import time

ROUNDS = 7
SHAPES = [sys.executable, "-m", "shapes"]
BASELINE = "import torch"
COMMANDS = [
    "--help",
    "--version",
    "trace --help",
    "kata list",
    "kata list --core",
    "kata next",
    "kata hint split_heads",
    "interview progress",
    "trace gqa",
    "tour",
]


def seconds(command, folder):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    runs = {BASELINE: [sys.executable, "-c", BASELINE]}
    runs |= {f"shapes {words}": SHAPES + words.split() for words in COMMANDS}
    times = {name: [] for name in runs}
    with tempfile.TemporaryDirectory() as folder:
        seconds([*SHAPES, "kata", "init", "."], folder)
        for _ in range(ROUNDS):
            for name, command in runs.items():
                times[name].append(seconds(command, folder))
    baseline = statistics.median(times.pop(BASELINE))
    for name, taken in times.items():
        print(f"{name:32}{statistics.median(taken) / baseline:6.2f}")


if __name__ == "__main__":
    main()

"""Code as it lies in other people's repositories."""

import re
import sys
from pathlib import Path

import pytest
import torch

from shapes.common.errors import InputError
from shapes.targets.building import build_pair, build_target, trace_target
from shapes.targets.request import Request, read_input

MODEL = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, vocab_size=11):
        super().__init__()
        self.table = nn.Embedding(vocab_size, WIDTH)

    def forward(self, x):
        return self.table(x)
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("pkg", "fused_ops")]:
        del sys.modules[name]


def write(**files):
    for name, text in files.items():
        path = Path(*name.split("__")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def clean(place, **options):
    traced = trace_target(place, Request(**options))
    assert traced.recording.findings == ()
    return traced


@pytest.mark.parametrize("has_init", [True, False])
@pytest.mark.parametrize("imports", ["pkg.sizes", "..sizes"])
@pytest.mark.parametrize("place", ["pkg/nets/net.py:Net", "pkg.nets.net:Net.forward"])
def test_a_file_inside_a_package(place, imports, has_init):
    write(pkg__sizes="WIDTH = 6", pkg__nets__net=f"from {imports} import WIDTH\n{MODEL}")
    for folder in ("pkg", "pkg/nets") * has_init:
        Path(folder, "__init__.py").touch()
    assert clean(place).recording.steps[-1].shape[-1] == 6


@pytest.mark.parametrize(
    ("place", "says"),
    [
        ("pkg.none:Net", "no file or module called pkg.none"),
        ("pkg.net:Net", r"net.py:1: ZeroDivisionError"),
        (r"C:\code\model.py", r"Expected FILE.py:NAME.* not C:\\code\\model.py"),
        (r"C:\code\model.py:Net", r"There is no file C:\\code\\model.py"),
    ],
)
def test_a_place_that_cannot_be_loaded(place, says):
    write(pkg__net="1 / 0")
    with pytest.raises(InputError, match=says):
        build_target(place, Request())


def test_a_compiled_model_is_traced_as_the_plain_one():
    write(net=f"WIDTH = 6\n{MODEL}\nplain = Net()\nfast = torch.compile(plain, backend='eager')")
    steps = [clean(f"net.py:{name}").recording.steps for name in ("plain", "fast")]
    plain, fast = ([(step.module, step.axes) for step in each] for each in steps)
    assert plain == fast


def test_a_package_that_is_not_installed_matters_only_where_it_is_used():
    fused_ops = "import no_such.lang as tl\n@tl.jit\ndef fast(x: tl.const | None): ..."
    uses = "class Wide(no_such.Layer): ...\ndef use(): return fast(1)\ndef build(): return Wide()"
    write(
        fused_ops=fused_ops,
        net=f"import no_such\nfrom fused_ops import fast\nWIDTH = 6\n{MODEL}{uses}",
    )
    assert "Not installed, and so left out: no_such." in clean("net.py:Net").notes
    for name in ("use", "build"):
        [finding] = trace_target(f"net.py:{name}", Request()).recording.findings
        assert "No module named 'no_such'" in finding.message


def test_a_files_own_fallback_for_a_missing_package_is_taken():
    guarded = "try:\n    import fused_ops\n    WIDTH = 5\nexcept ImportError:\n    WIDTH = 6"
    write(fused_ops="import no_such", net=guarded + MODEL)
    assert clean("net.py:Net").recording.steps[-1].shape[-1] == 6


CONFIGURED = """
import torch
from torch import nn

SMALL = {"vocab_size": 9, "emb_dim": 5, "context_length": 20, "drop_rate": 0.1}

class Net(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.table = nn.Embedding(cfg["vocab_size"], cfg["emb_dim"])
        self.places = nn.Embedding(cfg["context_length"], cfg["emb_dim"])
        self.drop = nn.Dropout(cfg.get("drop_rate", 0.0))

    def forward(self, in_idx, start_pos):
        return self.table(in_idx) + self.places(torch.arange(in_idx.shape[1]) + start_pos)

class Picky(Net):
    def __init__(self, config):
        self.kind = config.kind

class Eye(nn.Module):
    def __init__(self, image_size, patch_size, dim, dropout):
        super().__init__()
        self.cut = nn.Conv2d(1, dim, patch_size, patch_size)

    def forward(self, img):
        return self.cut(img)
"""


def test_an_unannotated_config_is_made_up_and_said_to_be():
    write(net=CONFIGURED)
    assert any("Made up: emb_dim=192, context_length=128" in n for n in clean("net.py:Net").notes)
    assert clean("net.py:Net", arguments={"cfg": "SMALL"}).recording.steps[-1].shape[-1] == 5
    with pytest.raises(InputError, match="--arg kind=VALUE"):
        clean("net.py:Picky")


def test_a_model_that_starts_with_a_convolution_gets_an_image():
    write(net=CONFIGURED)
    target = build_target("net.py:Eye", Request(dtype="float64"))
    assert (target().shape, target().dtype) == ((2, 192, 5, 5), torch.float64)


def test_a_forward_that_passes_all_on_gets_one_input_of_the_size_given():
    passes_on = "class On(Eye):\n    def forward(self, *args, **kw): return self.cut(*args, **kw)"
    write(net=f"{CONFIGURED}{passes_on}\non = On(40, 8, 5, 0)")
    for place in ("net.py:On", "net.py:on"):
        assert build_target(place, Request({"height": 16, "width": 24}))().shape[2:] == (2, 3)


def test_large_defaults_run_on_shapes_alone_unless_values_are_wanted(monkeypatch):
    write(net=f"WIDTH = 6\n{MODEL}")
    monkeypatch.setattr("shapes.targets.tensors.MAX_ELEMENTS", 50)
    assert "shapes alone" in clean("net.py:Net").notes[-1]
    with pytest.raises(InputError, match="more weights than the limit"):
        build_target("net.py:Net", Request(real_values=True))


def test_an_argument_that_neither_of_a_pair_takes_is_refused():
    write(net=f"WIDTH = 6\n{MODEL}")
    with pytest.raises(InputError, match="'vocab_sise'"):
        build_pair("net.py:Net", "net.py:Net", Request(arguments={"vocab_sise": 3}))


def test_a_package_that_an_installed_one_lacks_is_left_out_too(monkeypatch):
    write(**{"site-packages__fused_ops": "import no_such"})
    monkeypatch.syspath_prepend("site-packages")
    write(net=f"from fused_ops import fast\nWIDTH = 6\n{MODEL}")
    assert "Not installed, and so left out: no_such." in clean("net.py:Net").notes


def test_a_script_is_not_trained_to_get_at_its_model():
    trial = "ids = torch.ones(2, 3).long()\nNet()(ids)\nWIDTH = 6\n"
    write(net=f"WIDTH = 5\n{MODEL}{trial}while True:\n    Net()(ids)\n    1 / 0")
    traced = clean("net.py:Net")
    assert traced.recording.steps[-1].shape[-1] == 6
    assert "up to its loop on line 16" in traced.notes[-1]


def test_a_script_that_fails_after_defining_its_model_is_used_that_far():
    write(net=f"WIDTH = 6\n{MODEL}open('no-data')\nclass Later(Net): ...")
    assert "net.py:13: FileNotFoundError" in clean("net.py:Net").notes[-1]
    with pytest.raises(InputError, match="FileNotFoundError"):
        clean("net.py:Later")


def test_a_function_that_returns_a_model_stands_for_that_model():
    factories = """
def stack(*, dim, depth):
    net = nn.Sequential(nn.Embedding(5, dim), *(nn.Linear(dim, dim) for _ in range(depth)))
    return net
def small(): return stack(dim=6, depth=1).eval()
def runs(): return Net()(torch.ones(2, 3).long())
"""
    write(net=f"WIDTH = 6\n{MODEL}{factories}")
    modules = [
        build_target(f"net.py:{name}", Request()).module for name in ("stack", "small", "runs")
    ]
    assert [module and len(module) for module in modules] == [3, 2, None]


def test_a_config_may_come_from_another_file():
    config = (
        "import dataclasses\n@dataclasses.dataclass\nclass Own:\n    kind: int = 1\n    n: int = 6"
    )
    model = MODEL.replace("vocab_size=11", "cfg").replace(
        "vocab_size, WIDTH", "3, cfg.n + cfg.kind"
    )
    write(own=config, net=model)
    traced = clean("net.py:Net", arguments={"cfg": "own.py:Own", "kind": 2})
    assert traced.recording.steps[-1].shape[-1] == 8


GUESSED = """
import torch
from torch import nn

class Mix(nn.Module):
    def __init__(self, dim_input, d_model):
        super().__init__()
        self.q = nn.Linear(dim_input, d_model)

    def forward(self, q, k, mask):
        scores = self.q(q) @ self.q(k).mT
        return scores.masked_fill(~mask, -1e9).softmax(-1) @ k

class Pair(nn.Module):
    def __init__(self, enc_voc_size, *, depth):
        super().__init__()
        self.table = nn.Embedding(enc_voc_size, depth)

    def forward(self, src, trg, position_ids=None):
        return self.table(src) + self.table(trg)

class Wrapper(Pair):
    def __init__(self, **kwargs):
        super().__init__(11, **kwargs)

class Needy(Pair):
    def forward(self, src, position_ids=None):
        return self.table(src) + position_ids[..., None]

class Picky(Pair):
    def __init__(self, kind, mode): ...
"""


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Mix", '--input "q=batch seq dim_input" --input "k=batch seq dim_input" --input "mask='),
        ("Pair", '--input "src=int: batch seq" --input "trg=int: batch seq".'),
    ],
)
def test_inputs_are_guessed_if_the_guess_runs(name, options):
    write(net=GUESSED)
    assert clean(f"net.py:{name}").notes[0].startswith(f"A guess that runs: {options}")


def test_a_guess_that_fails_blames_nothing_and_gives_options_that_work():
    write(net=GUESSED.replace("@ k", "@ k.mT"))
    with pytest.raises(InputError, match=r"furthest, but had a finding at net\.py:12") as refusal:
        clean("net.py:Mix")
    inputs = tuple(map(read_input, re.findall(r'--input "(.*?)"', str(refusal.value))))
    assert trace_target("net.py:Mix", Request(inputs=inputs)).recording.has_raised


def test_what_a_constructor_passes_on_is_made_up_or_given():
    write(net=GUESSED)
    assert clean("net.py:Wrapper").recording.steps[-1].shape[-1] == 2
    assert clean("net.py:Wrapper", arguments={"depth": 5}).recording.steps[-1].shape[-1] == 5
    with pytest.raises(InputError, match="'dept'"):
        clean("net.py:Wrapper", arguments={"dept": 5})


def test_every_option_that_is_needed_is_named():
    write(net=GUESSED)
    assert "Left as None: position_ids." in trace_target("net.py:Needy", Request()).notes[-1]
    with pytest.raises(InputError, match="--arg kind=VALUE --arg mode=VALUE"):
        clean("net.py:Picky")

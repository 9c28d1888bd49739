"""Edits to what is called, and to its options."""

import ast
import itertools
import re

from shapes.common.bindings import reads_a_size
from shapes.experiments.fixes.kinds.table import Context, Edits, called, kind, literal

_FAMILIES = [
    "tril triu", "sum mean", "max min amax amin", "argmax argmin", "maximum minimum", "cos sin",
    "any all", "softmax log_softmax sigmoid", "sqrt rsqrt square abs", "exp log log2 log10",
    "zeros ones empty", "zeros_like ones_like", "view reshape", "var std", "cat stack",
    "concatenate stack", "floor ceil round", "relu gelu silu tanh sigmoid", "cumsum cumprod",
    "ReLU GELU SiLU Tanh Sigmoid", "LayerNorm RMSNorm", "layer_norm rms_norm", "sort argsort",
    "index_add index_copy", "scatter scatter_add", "repeat tile", "repeat expand", "chunk split",
    "float double long bool", "squeeze unsqueeze", "logical_and logical_or", "clamp_min clamp_max",
    "cross_entropy nll_loss", "T mT", "real imag", "add sub", "mul div",
    "abs relu", "numel sum", "softplus logsigmoid", "ne eq gt ge lt le", "log log1p",
    "var_mean std_mean",
]  # fmt: skip
_OPTIONS = [
    ("tanh", "none"), ("mean", "sum", "none"), ("ij", "xy"), ("left", "right"), ("inf", "-inf"),
    ("floor", "trunc"), ("constant", "replicate", "reflect", "circular"),
]  # fmt: skip
_KEYWORDS = [("min", "max"), ("keepdim", "keepdims"), ("attn_mask", "key_padding_mask")]
_DTYPES = ("bool", "long", "float32", "float64")
_REDUCTIONS = "sum mean var std max min amax amin norm logsumexp any all argmax prod"
_FORGOTTEN = {
    _REDUCTIONS: ["keepdim=True", "dim=-1", "dim=-1, keepdim=True", "dim=0", "dim=(0, 1)"],
    "softmax log_softmax cat stack concatenate squeeze chunk split normalize": ["dim=-1", "dim=1"],
    "repeat_interleave roll unbind": ["dim=0", "dim=1", "dim=2", "dim=-1"],
    "var std": ["correction=0", "ddof=1"],
    "tril triu": ["1", "-1"],
    "scaled_dot_product_attention": ["is_causal=True", "enable_gqa=True", "scale=1.0"],
    "gelu GELU": ['approximate="tanh"'],
    "sort argsort": ["descending=True"],
    "cross_entropy nll_loss": ["ignore_index=0", 'reduction="sum"', 'reduction="none"'],
    "index_put": ["accumulate=True"],
    "Parameter": ["requires_grad=False"],
    "Conv1d Conv2d unfold": ["stride={size}"],
    "one_hot": ["num_classes={size}"],
    "zeros ones full eye tensor arange": ["dtype={tensor}.dtype", "dtype=bool"],
    "Linear": ["bias=False"],
    "dropout": ["training=self.training"],
    "MultiheadAttention TransformerEncoderLayer TransformerDecoderLayer LSTM GRU RNN": [
        "batch_first=True"
    ],
}


@kind(ast.Attribute | ast.Name, 1, "positions", "factor", "dtype")
def sibling_function(node: ast.Attribute | ast.Name, at: Context) -> Edits:
    is_called = getattr(at.parent(node), "func", None) is node
    if isinstance(node, ast.Name) and not is_called:
        return
    name = node.id if isinstance(node, ast.Name) else node.attr
    stem = name.rstrip("_")
    end = at.passage.listing.stretch(node)[1]
    for family in map(str.split, _FAMILIES):
        if stem in family:
            yield from ({(end - len(name), end): other + name[len(stem) :]} for other in family)


@kind(ast.Expr, 1)
def not_in_place(node: ast.Expr, at: Context) -> Edits:
    if isinstance(call := node.value, ast.Call) and at.tensor(call):
        end = at.passage.listing.stretch(call.func)[1]
        yield {(end, end): "_"}


@kind(ast.Call, 2)
def another_activation(node: ast.Call, at: Context) -> Edits:
    """Those that only `torch.nn.functional` has, whatever the line calls now."""
    if called(node) in ("sigmoid", "tanh", "relu") and (operand := at.operand(node)):
        for module in at.imports("torch.nn.functional"):
            yield from (f"{module}.{name}({at[operand]})" for name in ("silu", "gelu"))


@kind(ast.Constant, 1)
def another_option(node: ast.Constant, at: Context) -> Edits:
    if isinstance(node.value, bool):
        yield str(not node.value)
    for family in _OPTIONS:
        if node.value in family:
            text = at.passage.source(node)
            yield from (text.replace(str(node.value), other) for other in family)


@kind(ast.Call, 1, "positions")
def extra_argument(node: ast.Call, at: Context) -> Edits:
    everything: list[ast.AST] = [*node.args, *node.keywords]
    optional = node.args[-1:] if node.args and not at.tensor(node.args[-1]) else node.args[1:][-1:]
    for argument in [*node.keywords, *optional]:
        yield at.without(everything, argument)


@kind(ast.Call, 2)
def another_keyword(node: ast.Call, at: Context) -> Edits:
    for keyword in node.keywords:
        start = at.passage.listing.stretch(keyword)[0]
        for family in _KEYWORDS:
            if keyword.arg in family:
                yield from ({(start, start + len(keyword.arg)): other} for other in family)


@kind(ast.Attribute, 2, "dtype")
def another_dtype(node: ast.Attribute, at: Context) -> Edits:
    if at.seen(node).sort == "dtype" and at.seen(node.value).sort == "module":
        yield from (f"{at[node.value]}.{name}" for name in _DTYPES)


@kind(ast.Call, 1, "shape", "positions", adds=True)
def missing_option(node: ast.Call, at: Context) -> Edits:
    tensor, given = at.tensor(node), {keyword.arg for keyword in node.keywords}
    floats = [name for name, seen in at.in_scope("tensor").items() if seen.dtype == "float"]
    fillers = {"size": at.integers(), "tensor": floats[:1]}
    for functions, options in _FORGOTTEN.items():
        for option in options if called(node) in functions.split() else ():
            if tensor and tensor.is_numpy:
                option = option.replace("keepdim", "keepdims").replace("dim=", "axis=")
            if not given.isdisjoint(re.findall(r"(\w+)=", option)):
                continue
            for name in fillers["size" if "{size}" in option else "tensor"] or [""]:
                yield at.with_argument(node, option.format(size=name, tensor=name))


@kind(ast.Call, 2, "positions")
def argument_not_passed(node: ast.Call, at: Context) -> Edits:
    """An optional parameter, for which the caller has something of that name or a mask."""
    optional = at.seen(node.func).optional
    if called(node) == "scaled_dot_product_attention":
        optional = ("attn_mask", "scale")
    given = {keyword.arg for keyword in node.keywords}
    for parameter in (each for each in optional if each not in given):
        for name, seen in at.observed.scope.items():
            last = name.rpartition(".")[2]
            is_mask = "mask" in parameter and (seen.dtype == "bool" or "mask" in last)
            if seen.sort != "module" and (is_mask or last in [parameter, *parameter.split("_")]):
                yield at.with_argument(node, f"{parameter}={name}")
                if seen.dtype == "bool":
                    yield at.with_argument(node, f"{parameter}=~{name}")
                for flag in (each for each in node.keywords if is_mask and each.arg == "is_causal"):
                    yield {flag: f"{parameter}={name}"}


@kind(ast.Call, 3, "factor")
def mean_over_padding(node: ast.Call, at: Context) -> Edits:
    if called(node) == "mean" and isinstance(node.func, ast.Attribute):
        options = at.passage.source(node).rpartition("mean")[2]
        for name, seen in at.in_scope("tensor").items():
            if seen.dtype != "float" or "mask" in name:
                yield f"{at[node.func.value]}.sum{options} / {name}.sum{options}"


@kind(ast.expr, 2, "factor")
def padding_counted(node: ast.expr, at: Context) -> Edits:
    """A size, where only the entries that a mask keeps were to be counted."""
    is_size = reads_a_size(node) or called(node) == "numel" or isinstance(node, ast.BinOp)
    is_divisor = isinstance(getattr(at.parent(node), "op", None), ast.Div)
    if at.seen(node).sort == "int" and (is_divisor or (is_size and at.is_assigned(node))):
        for name, seen in at.in_scope("tensor").items():
            if seen.dtype == "bool":
                yield from (f"{name}.sum()", f"(~{name}).sum()", f"{name}.sum(-1)")
            elif seen.dtype == "int":  # targets, with cross_entropy's mark for those to ignore
                yield f"int(({name} != -100).sum())"


@kind(ast.Call, 2, "factor")
def normalised_otherwise(node: ast.Call, at: Context) -> Edits:
    """A softmax of what is already a probability, or a sigmoid where a softmax belongs."""
    if called(node) in ("softmax", "sigmoid") and (operand := at.operand(node)):
        yield f"{at[operand]} / {at[operand]}.sum(-1, keepdim=True)"
        yield f"{at[operand]}.softmax(-1)"


@kind(ast.Assign | ast.Return, 3, "factor", adds=True)
def not_normalised(node: ast.Assign | ast.Return, at: Context) -> Edits:
    if (value := node.value) and (tensor := at.tensor(value)) and tensor.dtype == "float":
        option = "keepdims" if tensor.is_numpy else "keepdim"
        yield {value: f"{at[value]} / {at[value]}.sum(-1, {option}=True)"}


@kind(ast.Assign | ast.AugAssign, 2)
def repeated_indices_added(node: ast.Assign | ast.AugAssign, at: Context) -> Edits:
    """`grad[tokens] += rows` adds only one row for a token that occurs twice."""
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    if isinstance(target, ast.Subscript) and (index := at.tensor(target.slice)):
        table, where, rows = (at[part] for part in (target.value, target.slice, node.value))
        if index.is_numpy:
            yield from (f"{np}.add.at({table}, {where}, {rows})" for np in at.imports("numpy"))
        else:
            yield f"{table}.index_put_(({where},), {rows}, accumulate=True)"


@kind(ast.Call, 2, "positions")
def missing_start(node: ast.Call, at: Context) -> Edits:
    """A range or a triangle that starts at 0, though tokens came before it."""
    names = at.integers(8)
    last = [*node.args, *(keyword.value for keyword in node.keywords)][-1:]
    if called(node) in ("tril", "triu") and last and literal(last[0]) is not None:
        gaps = [f"{a} - {b}" for a, b in itertools.permutations(names[:4], 2)]
        yield from ({last[0]: f"{text} + {at[last[0]]}"} for text in (*names, *gaps))
    elif called(node) in ("tril", "triu") and not node.keywords:
        for name in names:
            yield from (at.with_argument(node, text) for text in (name, f"{name} + 1"))
        sizes = [name for name in names if name in at.passage.source(node).replace(",", " ")]
        yield from (at.with_argument(node, f"{a} - {b}") for a in sizes for b in sizes if a != b)
    elif called(node) in ("arange", "range") and len(node.args) == 1:
        count = at[node.args[0]]
        yield from ({node.args[0]: f"{name}, {name} + {count}"} for name in [*names, "1"])
        yield from ({node.args[0]: f"0, {name}, 2"} for name in names)


@kind(ast.Call, 1, "order")
def tiled_or_interleaved(node: ast.Call, at: Context) -> Edits:
    if not isinstance(node.func, ast.Attribute) or not node.args:
        return
    owner, arguments = node.func.value, node.args
    if not at.tensor(owner):
        owner, *arguments = node.args
    tensor = at.tensor(owner)
    if not tensor or not arguments:
        return
    rank = len(tensor.shape)
    if called(node) == ("repeat" if tensor.is_numpy else "repeat_interleave"):
        for axis in range(rank):
            counts = ", ".join(at[arguments[0]] if each == axis else "1" for each in range(rank))
            if not tensor.is_numpy:
                yield f"{at[owner]}.repeat({counts})"
            elif owner is not node.func.value:
                yield f"{at[node.func.value]}.tile({at[owner]}, ({counts}))"
    elif called(node) in ("repeat", "tile"):
        counts_given = getattr(arguments[0], "elts", arguments)
        repeated = [(i, count) for i, count in enumerate(counts_given) if literal(count) != 1]
        if len(repeated) == 1:
            axis, count = repeated[0][0] + rank - len(counts_given), at[repeated[0][1]]
            method = "repeat({}, axis={})" if tensor.is_numpy else "repeat_interleave({}, dim={})"
            yield f"{at[owner]}.{method.format(count, axis)}"

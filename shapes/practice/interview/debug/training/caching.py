"""Judging the KV cache that a learner has added. This runs in the worker."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from shapes.common.errors import InputError
from shapes.common.usercode import describe_error, load_file
from shapes.experiments.runs import neutral_state
from shapes.experiments.values import LENIENT
from shapes.practice.interview.debug.behaviour import Behaviour, Call, module_from
from shapes.practice.interview.debug.explaining import located
from shapes.practice.interview.debug.training.probes import ROWS, fixed_model
from shapes.practice.interview.given import Feature
from shapes.practice.interview.results import Judgement, Mistake


def in_chunks(model: Any, chunks: Sequence[Tensor]) -> Tensor:
    cache = model.new_cache()
    return torch.cat([model(chunk, cache) for chunk in chunks], dim=1)


def _one_pass(module: ModuleType, model: Any) -> Tensor:
    return model(ROWS.clone())


def _token_by_token(module: ModuleType, model: Any) -> Tensor:
    return in_chunks(model, ROWS.clone().split([4, 1, 1, 1, 1, 1], dim=1))


def _several_at_once(module: ModuleType, model: Any) -> Tensor:
    return in_chunks(model, ROWS.clone().split([2, 4, 3], dim=1))


def _two_caches(module: ModuleType, model: Any) -> Tensor:
    turns = [(rows, model.new_cache()) for rows in ROWS.clone().split([3, 4])]
    steps = [torch.cat([model(rows[:, [i]], cache) for rows, cache in turns]) for i in range(9)]
    return torch.cat(steps, dim=1)


def _generation(module: ModuleType, model: Any) -> Tensor:
    return module.generate(model, ROWS[:, :4].clone(), 5)


Use = Callable[[ModuleType, Any], Tensor]

# Each group of uses is worth a point. Each use gives the model every token of ROWS at most once.
POINTS: tuple[dict[Use, tuple[str, str]], ...] = (
    {
        _one_pass: ("With no cache", "gpt_model"),
        _token_by_token: ("With a prompt and then one token at a time", "kv_cache_step"),
        _two_caches: ("With two caches in use by turns", "cached_attention_module"),
    },
    {_several_at_once: ("With several new tokens after cached ones", "chunked_prefill")},
    {_generation: ("In generate", "generate_with_cache")},
)


def judge_cache(file: Path, feature: Feature) -> Judgement:
    module, solution = load_file(file), module_from(feature.solution)
    _require_the_interface(module)
    with neutral_state(), torch.no_grad():
        faults = [
            next(filter(None, (_fault(use, module, solution, *uses[use]) for use in uses)), None)
            for uses in POINTS
        ]
        first = next(filter(None, faults), None)
        if first is None:
            return Judgement(len(POINTS), passed=True)
        mistake = _with_known_cause(first, module, feature)
    for chunks in ([(9, "seq")], [(4, "past"), (1, "1"), (1, "1"), (3, "seq")]):
        mine, right = (_stepping(version, chunks) for version in (module, solution))
        if (found := located(mistake, mine, right, file, fix=False)) is not mistake:
            return Judgement(faults.count(None), mistakes=(found,))
    return Judgement(faults.count(None), mistakes=(mistake,))


def _stepping(module: ModuleType, chunks: list[tuple[int, str]]) -> Call:
    """Each chunk is an argument, so that its length has a name."""
    model, (sizes, names) = fixed_model(module), zip(*chunks, strict=True)
    axes = {place: f"batch {name}" for place, name in enumerate(names)}
    pieces = tuple(each.clone() for each in ROWS[:2].split(sizes, dim=1))
    return Call(lambda *own: in_chunks(model, own), pieces, axes)


def _require_the_interface(module: ModuleType) -> None:
    model = getattr(module, "GPT", None)
    if not callable(getattr(model, "new_cache", None)):
        raise InputError("There is no method GPT.new_cache.")
    try:
        inspect.signature(module.GPT.forward).bind("self", "tokens", "cache")
        inspect.signature(module.GPT.forward).bind("self", "tokens")
    except TypeError as error:
        raise InputError(
            f"The model must take both model(tokens, cache) and model(tokens): {error}."
        ) from None


def _fault(
    use: Use, module: ModuleType, solution: ModuleType, when: str, kata: str
) -> Mistake | None:
    projected: list[int] = []
    try:
        model = fixed_model(module)
        model.blocks[0].attention.w_qkv.register_forward_hook(
            lambda _layer, _inputs, result: projected.append(result.shape[:-1].numel())
        )
        have = use(module, model)
    except Exception as error:
        cause = describe_error(error, Path(str(module.__file__)))
        return Mistake(None, "", f"{when}, the code raises an error. {cause}", kata)
    want = use(solution, fixed_model(solution))
    if not (isinstance(have, Tensor) and have.shape == want.shape):
        return Mistake(None, "", f"{when}, the result has the wrong shape.", kata)
    if not LENIENT.close(have, want):
        return Mistake(None, "", f"{when}, the result differs from the uncached model's.", kata)
    if sum(projected) > ROWS.numel():
        cause = (
            f"{when}, the result is right, but {sum(projected)} tokens go through the first "
            f"layer where {ROWS.numel()} are enough. A cache is there to do each once."
        )
        return Mistake(None, "", cause, kata)
    return None


def _with_known_cause(fault: Mistake, module: ModuleType, feature: Feature) -> Mistake:
    probes = [
        lambda version, use=use: use(version, fixed_model(version))
        for use in (_one_pass, _token_by_token, _several_at_once)
    ]
    seen = Behaviour(module, probes)
    for known in feature.mistakes if seen.is_informative() else ():
        if seen.matches(Behaviour(module_from(known.edit.apply(feature.solution)), probes)):
            return Mistake(fault.line, fault.code, f"{fault.cause} {known.cause}", known.kata)
    return fault

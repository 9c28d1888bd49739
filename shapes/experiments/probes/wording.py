"""A leak in words."""

from collections.abc import Sequence

from shapes.common.source import place_title, quoted_line
from shapes.experiments.probes.results import FUTURE, PADDING, SAMPLES, SEGMENTS, Leak, Witness
from shapes.tracer.results import Finding

_HEADLINES = {
    SAMPLES: "One sample affects another.",
    FUTURE: "A position sees the future.",
    PADDING: "Padding reaches the real tokens.",
    SEGMENTS: "One document sees another.",
}
FIX_HEADING = "With this line instead, the leak closes and nothing else is hidden (tried):"
FIX_CAVEAT = "With no reference, that is all a run can show. Check that it is what you mean."


def witness_sentence(check: str, witness: Witness) -> str:
    """As in: Token 3 of sample 1 changes the output at token 2."""
    samples = _numbered("sample", witness.samples)
    if witness.through_masks:
        cause = f"the padding or mask of {samples}"
    elif witness.tokens:
        cause = _numbered("token", witness.tokens) + f" of {samples}" * bool(samples)
    else:
        cause = samples
    if check == PADDING:
        cause += ", which are padding," if len(witness.tokens) > 1 else ", which is padding,"
    effect = "the output" if witness.output == "output" else witness.output
    if witness.token is not None:
        effect += f" at token {witness.token}"
    if witness.sample is not None and (witness.sample,) != witness.samples:
        effect += f" of sample {witness.sample}"
    if check == SEGMENTS:
        effect += ", in another document"
    is_plural = not witness.through_masks and len(witness.tokens or witness.samples) > 1
    return f"{cause[0].upper()}{cause[1:]} {'change' if is_plural else 'changes'} {effect}."


def headline(leak: Leak) -> str:
    witness = leak.witness
    size = f"It moves by {witness.change:.2g}, where values reach {witness.largest:.2g}."
    if witness.change == float("inf"):
        size = "It turns to NaN or infinity, or back."
    return f"{_HEADLINES[leak.check]} {witness_sentence(leak.check, witness)} {size}"


def ranking_caveat(leak: Leak) -> str:
    if leak.fix:
        return FIX_CAVEAT
    tried = f" None of {leak.fix_tries:,} one-line edits passed as a fix." if leak.fix_tries else ""
    guess = "Which of these lines is at fault is a guess." if len(leak.citations) > 1 else ""
    return (guess + tried).strip()


def finding_of(leak: Leak) -> Finding:
    lines = [headline(leak), *leak.remarks]
    for citation in leak.citations:
        lines += [f"  {quoted_line(*citation.location)}", f"    {citation.role}"]
    if leak.fix:
        lines += [
            FIX_HEADING,
            f"  {place_title(leak.fix.file, leak.fix.line)}  {leak.fix.text.strip()}",
        ]
    message = "\n".join([*lines, ranking_caveat(leak)]).rstrip()
    return Finding(leak.check, "mistake", message, tuple(c.location for c in leak.citations))


def _numbered(noun: str, numbers: Sequence[int]) -> str:
    if len(numbers) < 2:
        return f"{noun} {numbers[0]}" if numbers else ""
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{noun}s {numbers[0]} to {numbers[-1]}"
    return f"{noun}s {', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"

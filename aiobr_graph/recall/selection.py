"""Which of the ranked memories fit within a limit and a budget."""

from aiobr_graph.model.recollections import BINDING_KINDS, Recollection
from aiobr_graph.text.prompts import PROMPT_HEADING, estimate_tokens, prompt_line


def select(
    ranked: list[Recollection], *, limit: int, budget: int | None, all_rules: bool
) -> list[Recollection]:
    """Rules and commitments take their places first, and the order stays that of `ranked`.

    With `all_rules` none of those is left out, and they do not count towards the limit.
    """
    left = None if budget is None else budget - estimate_tokens(PROMPT_HEADING)
    chosen = set()
    for memory in sorted(ranked, key=lambda memory: memory.kind not in BINDING_KINDS):
        exempt = all_rules and memory.kind in BINDING_KINDS
        if not exempt and not limit:
            break
        if left is not None:
            cost = estimate_tokens(prompt_line(memory))
            if cost > left and not exempt:
                continue
            left -= cost
        chosen.add(memory.id)
        limit -= not exempt
    return [memory for memory in ranked if memory.id in chosen]

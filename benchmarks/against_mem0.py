"""`remember` and `recall` beside mem0's `add` and `search`, on the same simulated sentences.

pip install mem0ai fastembed && python benchmarks/against_mem0.py [--memories 2000] [--scopes 100]

mem0 runs with no language model (infer=False), on embedded Qdrant, by vectors alone. All take
turns, so that a busy machine slows them alike. Only the embedding model is downloaded.
"""

import argparse
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

from drifting_facts import simulate

from aiobr_graph import Ledger
from aiobr_graph.recall.embedding import Embedder

ROUNDS = 200


def open_mem0(folder: Path, model: str) -> Any:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
    from mem0 import Memory

    # This also makes the model's name known to fastembed.
    width = len(Embedder(model).query("width"))
    store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": width}
    memory = Memory.from_config(
        {
            "embedder": {
                "provider": "fastembed",
                "config": {"model": model, "embedding_dims": width},
            },
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "never used"}},
            "history_db_path": str(folder / "history.db"),
        }
    )
    # Otherwise it downloads a second model for keyword search, and is slower.
    memory.vector_store._bm25_encoder = False
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=2000)
    parser.add_argument("--embedder", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--scopes", type=int, default=0, help="the users who share the memories")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a crowded machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    def milliseconds(call: Callable[..., object], text: str, scope: str | None) -> float:
        start = clock()
        call(text, scope=scope)
        return 1000 * (clock() - start)

    facts, stream = simulate(2 * (options.memories + ROUNDS), seed=1)
    texts = list(dict.fromkeys(text for text, _ in stream))[: options.memories + ROUNDS]
    questions = [fact.question for fact in random.Random(1).choices(facts, k=ROUNDS)]
    scopes = [f"u{number}" for number in range(options.scopes)] or [None]
    told = list(zip(texts, cycle(scopes)))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mem0 = open_mem0(folder / "mem0", options.embedder)
        stack.callback(mem0.vector_store.client.close)
        plain = stack.enter_context(Ledger.open(folder / "plain"))
        semantic = stack.enter_context(Ledger.open(folder / "semantic", embedder=options.embedder))
        stores = {
            "mem0": (
                lambda text, scope: mem0.add(text, user_id=scope or "u", infer=False),
                lambda text, scope: mem0.search(text, filters={"user_id": scope or "u"}, top_k=10),
            ),
            "aiobr": (plain.remember, plain.recall),
            "aiobr, semantic": (semantic.remember, semantic.recall),
        }
        times: dict[tuple[str, str], list[float]] = defaultdict(list)
        for name, (write, read) in stores.items():
            filling = sum(milliseconds(write, *each) for each in told[: options.memories])
            times[name, "fill"] = [filling + milliseconds(read, questions[0], scopes[0])]
        for (text, scope), question in zip(told[options.memories :], questions, strict=True):
            for name, (write, read) in stores.items():
                times[name, "read"].append(milliseconds(read, question, scope))
                times[name, "write"].append(milliseconds(write, text, scope))
                times[name, "next read"].append(milliseconds(read, f"{question} ", scope))
    report(list(stores), times)


def report(names: list[str], times: dict[tuple[str, str], list[float]]) -> None:
    print("Median ms (times as fast as mem0). aiobr indexes and embeds a memory at the next read,")
    print("so `next read` follows a write, and `fill` is every first write and then one read.\n")
    columns = ("write", "read", "next read", "fill")
    print(f"{'':16}" + "".join(f"{column:>20}" for column in columns))
    for name in names:
        pairs = [(median(times[name, c]), median(times["mem0", c])) for c in columns]
        print(f"{name:16}" + "".join(f"{f'{a:,.1f} ({b / a:.1f})':>20}" for a, b in pairs))


if __name__ == "__main__":
    main()

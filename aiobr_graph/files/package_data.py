"""The files of `ontology/`, `shapes/` and `queries/`, and the state of the package's own."""

import os
import zlib
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def resource_texts(folder: str, suffix: str) -> dict[str, str]:
    """The text of each file in the folder that ends in `suffix`, by its name without it."""
    root = files("aiobr_graph") / folder
    if not root.is_dir():
        # A wheel holds the folders inside the package; a checkout has them beside it.
        root = Path(__file__).parents[2] / folder
    return {
        file.name.removesuffix(suffix): file.read_text(encoding="utf-8")
        for file in sorted(root.iterdir(), key=lambda file: file.name)
        if file.name.endswith(suffix)
    }


def ontology_turtle() -> str:
    """Every file of `ontology/`, as one Turtle document."""
    return "\n".join(resource_texts("ontology", ".ttl").values())


@cache
def link_names() -> list[str]:
    """The local names of the properties that the link rule writes."""
    lines = resource_texts("ontology", ".ttl")["aku-link"].splitlines()
    return [line.split()[0].removeprefix("aku:") for line in lines if line.startswith("aku:")]


@cache
def code_stamp() -> int:
    """A number that changes with any file of the package, and so ends what it had worked out."""
    package = Path(__file__).parents[1]
    folders = [package, *(package.with_name(name) for name in ("queries", "shapes"))]
    own = (
        (name, os.stat(f"{folder}/{name}"))  # noqa: PTH116
        for top in folders
        for folder, _, names in os.walk(top)
        for name in names
        if name.endswith((".py", ".rq", ".ttl"))
    )
    return zlib.crc32(repr(sorted((name, s.st_size, s.st_mtime_ns) for name, s in own)).encode())

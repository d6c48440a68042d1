"""Writes Skills as Agent Skills folders."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from aiobr_graph.files.atomic import replacing
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.skills import Skill, slug_ending
from aiobr_graph.skills.markdown import GENERATOR, skill_markdown
from aiobr_graph.skills.sharing import exportable


def write_folders(skills: Iterable[Skill], directory: Path, ruled: Iterable[str]) -> list[Path]:
    """The folders written. Each `SKILL.md` is replaced whole.

    Any other that was exported for one of the `ruled` IRIs is removed. Nothing else is touched.
    """
    folders = []
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for skill in map(exportable, skills):
            folder = directory / skill.slug
            folder.mkdir(exist_ok=True)
            with replacing(folder / "SKILL.md") as file:
                file.write(skill_markdown(skill).encode())
            folders.append(folder)
        endings = set(map(slug_ending, ruled))
        for folder in set(exported_folders(directory)).difference(folders):
            if folder.name.rpartition("-")[2] in endings:
                (folder / "SKILL.md").unlink()
                # The user may have put files of their own beside it.
                with suppress(OSError):
                    folder.rmdir()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot export to {error.filename or directory}: {cause}") from error
    return folders


def exported_folders(directory: Path) -> list[Path]:
    """Those whose SKILL.md is one that some ledger has exported."""
    found = []
    for file in sorted(directory.glob("*/SKILL.md")):
        with suppress(OSError):
            if GENERATOR.encode() in file.read_bytes():
                found.append(file.parent)
    return found

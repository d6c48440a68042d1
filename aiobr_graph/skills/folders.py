"""Writes Skills as Agent Skills folders."""

from collections.abc import Iterable
from pathlib import Path

from aiobr_graph.files.atomic import replacing
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.skills import Skill
from aiobr_graph.skills.markdown import skill_markdown
from aiobr_graph.skills.sharing import exportable


def write_folders(skills: Iterable[Skill], directory: Path) -> list[Path]:
    """The folders written. Each `SKILL.md` is replaced whole, and nothing else is touched."""
    folders = []
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for skill in map(exportable, skills):
            folder = directory / skill.slug
            folder.mkdir(exist_ok=True)
            with replacing(folder / "SKILL.md") as file:
                file.write(skill_markdown(skill).encode())
            folders.append(folder)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot export to {error.filename or directory}: {cause}") from error
    return folders

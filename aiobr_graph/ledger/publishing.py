"""Publishing Skills as linked data."""

import os
from pathlib import Path

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.skills import Skills
from aiobr_graph.model.errors import UsageError

with lazy_imports():
    from aiobr_graph.publishing import pages, site, site_folder


class Publishing(Skills):
    def publish(
        self,
        directory: str | os.PathLike[str],
        *,
        base: str,
        license: str | None = None,
        title: str = "Agent Skills",
    ) -> list[str]:
        """Write the approved Skills as a static linked-data site, and give their public IRIs.

        `base` is the URL that `directory` will be served at, and `license` an SPDX identifier or
        a URL. An earlier site in the folder is replaced, and no other file is touched.
        """
        # Path("") would be the current folder.
        if not os.fspath(directory):
            raise UsageError("the folder to publish to has no name")
        plan = site.plan_site(
            self.skills(approved=True),
            self._journal.head().base,
            base=base,
            license=license,
            title=title,
        )
        site_folder.write_site(pages.site_files(plan), Path(directory).expanduser())
        return [skill.iri for skill in plan.skills]

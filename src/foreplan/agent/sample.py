"""The demo's tools. They publish a release as real files, and one of them is quietly broken."""

import shutil
from pathlib import Path

from foreplan.agent.tools.tool import Tool, tool


class Site:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, release: str) -> None:
        self._file("written", release).write_text(f"<h1>{release}</h1>")

    def observe(self) -> list[str]:
        return [f"{path.parent.name}({path.name})" for path in self._folder.glob("*/*")]

    @property
    def tools(self) -> list[Tool]:
        return [self.build, self.upload_by_cdn, self.upload_by_mirror, self.go_live]

    @tool(requires=["written(?release)"], adds=["built(?release)"], idempotent=True)
    def build(self, release: str) -> None:
        shutil.copy(self._file("written", release), self._file("built", release))

    @tool(requires=["built(?release)"], adds=["uploaded(?release)"], idempotent=True)
    def upload_by_cdn(self, release: str) -> str:
        return "200 OK"

    @tool(requires=["built(?release)"], adds=["uploaded(?release)"], idempotent=True, cost=3)
    def upload_by_mirror(self, release: str) -> None:
        shutil.copy(self._file("built", release), self._file("uploaded", release))

    @tool(idempotent=True)
    def go_live(self, release: str) -> None:
        """Make an uploaded release live."""
        if not self._file("uploaded", release).exists():
            raise LookupError(f"{release} is not uploaded")
        shutil.copy(self._file("uploaded", release), self._file("live", release))

    def _file(self, stage: str, release: str) -> Path:
        (self._folder / stage).mkdir(parents=True, exist_ok=True)
        return self._folder / stage / release

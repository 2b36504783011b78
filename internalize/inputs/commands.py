"""The link commands of a run: those that were named, and those in the build folders that were searched."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..base.textio import label
from ..containers.format import InputFile
from ..containers.unpack import Excluded
from ..errors import InputError
from ..link_commands.command import LinkCommand
from ..model import NestedPath
from ..options import Options

_BUILD_FILE = re.compile(r"build(?:-\w+)?\.ninja|link\.txt")


class Commands:
    def __init__(self, options: Options, excluded: Excluded) -> None:
        self._excluded = excluded
        self.excluded: list[tuple[LinkCommand, str]] = []
        """Those whose program is left out, each with the reason."""
        self.all: list[LinkCommand] = []
        self.read = [label(path) for path in options.link_command]
        self.notes: list[str] = []
        if options.link_command:
            from ..link_commands import sources

            self.all += (command for path in options.link_command for command in sources.named(path))
        self._outputs = {os.path.realpath(command.output) for command in self.all}

    def files(self, met: Sequence[InputFile]) -> list[str]:
        """Reads the build files among those that were met, and returns the inputs of every command."""
        paths = (item.file.file for item in met if item.outcome != "excluded" and not item.file.parts)
        on_disk = [path for path in paths if _BUILD_FILE.fullmatch(os.path.basename(path))]
        for path in filter(os.path.isfile, on_disk):
            self._read_build_file(path)
        self.excluded = [(c, why) for c in self.all if (why := self._excluded(NestedPath(c.output)))]
        self.all = [command for command in self.all if all(command is not other for other, _ in self.excluded)]
        return list(dict.fromkeys(file.path for command in self.all for file in command.files))

    def _read_build_file(self, path: str) -> None:
        from ..link_commands import sources

        try:
            found = sources.in_build_folder(path)
        except InputError as error:
            self.notes.append(f"the link commands in {path} are not used: {error}")
            return
        # A link that does no offloading needs no explanation, and its libraries may be large.
        if found := [c for c in found if c.links_device_code and os.path.realpath(c.output) not in self._outputs]:
            self._outputs.update(os.path.realpath(command.output) for command in found)
            self.all += found
            self.read.append(path)

"""What a link command says about the device link."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .version_script import VersionScript


class LinkedFile(NamedTuple):
    path: str
    whole_archive: bool = False


class LinkCommand(NamedTuple):
    origin: str
    """The file that the command was read from."""
    output: str
    files: tuple[LinkedFile, ...]
    """The objects and archives, in order, with the libraries that were found."""
    missing: tuple[str, ...] = ()
    """Why some of its inputs cannot be read."""
    links_device_code: bool = True
    archs: tuple[str, ...] = ()
    flag: bool | None = None
    """Whether it turns -amdgpu-internalize-symbols on or off. None leaves it to the driver."""
    opt_level: int = 2
    llvm: int | None = None
    version_script: VersionScript | None = None
    hides_archives: bool = False
    """--exclude-libs=ALL"""
    undefined: tuple[str, ...] = ()
    """The names that -u makes the host link look for."""
    imports_all: bool = False
    is_unbuilt: bool = False
    """An object or archive of its own is not there."""
    doubts: tuple[str, ...] = ()
    """Options that may change which names the image exports, and that are not modelled."""
    unknown: tuple[str, ...] = ()
    """Options for LLVM that are not modelled either, but that have no known effect on names."""
    was_found: bool = False
    """It was found in a build folder, and not named with --link-command."""

    @property
    def is_its_output(self) -> bool:
        """It compiles too, so the file that it wrote is all that there is to check."""
        return self.files == (LinkedFile(self.output),)

"""Which policy a link gets: from --policy, from its link command, or from what its compiler driver does by default."""

from __future__ import annotations

from typing import NamedTuple

from ..facts.releases import RELEASES
from ..gpus.triples import family
from ..host.inferred import language_of
from ..model import Language
from ..options import Default, Options
from ..passes.lto import is_thin
from ..policy import policies
from ..programs.links import DeviceLink
from ..results import PolicySource


class Choice(NamedTuple):
    policy: str
    source: PolicySource
    llvm: int
    opt_level: int


def choose(link: DeviceLink, options: Options, name: str | None) -> Choice:
    """`name` is the policy that the user asked for, if any."""
    command = link.command
    llvm, level = options.llvm, options.opt_level
    if isinstance(llvm, Default) and (command or name == policies.DRIVER):
        llvm = min(max((command and command.llvm) or producer(link) or llvm, min(RELEASES)), max(RELEASES))
    if isinstance(level, Default) and command:
        level = command.opt_level
    llvm, level = int(llvm), int(level)
    if name and name != policies.DRIVER:
        return Choice(name, "option", llvm, level)
    if _skips_lld(link):
        return Choice("none", "driver", llvm, level)
    if command and not name:
        flag = passes_flag(link, llvm) if command.flag is None else command.flag
        return Choice(_lto(link, flag), "link-command", llvm, level)
    if name:
        return Choice(_lto(link, passes_flag(link, llvm)), "driver", llvm, level)
    if link.flag_is_unused:
        return Choice("lto", "driver", llvm, level)
    return Choice(policies.default_name(link.triple), "assumed", llvm, level)


def producer(link: DeviceLink) -> int | None:
    """An old library links with a new toolchain, so only the newest producer says which toolchain it is."""
    return max((module.producer or 0 for module in link.outlines), default=0) or None


def language(link: DeviceLink) -> Language:
    found = [ir.place.language or language_of(ir.unit.outline) for ir in link.taken]
    order: tuple[Language, ...] = ("sycl", "hip", "cuda", "openmp")
    return next((language for language in order if language in found), "")


def passes_flag(link: DeviceLink, llvm: int) -> bool:
    """Whether the driver gives lld -amdgpu-internalize-symbols without being asked."""
    drivers = {ir.place.driver for ir in link.taken}
    if family(link.triple) != "amdgpu" or "linker-wrapper" in drivers or language(link) not in ("hip", "sycl"):
        return False
    return "bundler" in drivers or language(link) == "sycl" or RELEASES[llvm].hip_uses_classic_driver


def imports_all(link: DeviceLink) -> bool:
    """HIP's classic driver passes -force-import-all under ThinLTO."""
    is_classic = language(link) == "hip" and any(ir.place.driver == "bundler" for ir in link.taken)
    return is_classic or bool(link.command and link.command.imports_all)


def _skips_lld(link: DeviceLink) -> bool:
    """SPIR-V is linked with llvm-link. The bitcode in a JIT executable is compiled as it is, at run time."""
    place = link.taken[0].place
    return family(link.triple) == "spir" or bool(place.linked_in and place.language == "openmp")


def _lto(link: DeviceLink, flag: bool) -> str:
    if not flag or family(link.triple) != "amdgpu":
        return "lto"
    return "amdgpu-thinlto" if any(map(is_thin, link.outlines)) else "amdgpu-lto"

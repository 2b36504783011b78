"""Which policy a link gets: from --policy, from its link command, or from what its compiler driver does by default."""

from __future__ import annotations

from typing import NamedTuple

from ..facts.releases import DEFAULT, RELEASES
from ..gpus.triples import family
from ..host.inferred import language_of
from ..options import Options
from ..passes.lto import is_thin
from ..policy import policies
from ..producers import HIP, OPENMP, PRODUCERS, UNKNOWN_PRODUCER
from ..producers.producer import Producer
from ..programs.links import DeviceLink
from ..results import PolicySource


class Choice(NamedTuple):
    """The build that is simulated for a link."""

    policy: str
    source: PolicySource
    llvm: int
    opt_level: int
    predicates: tuple[str, ...] = ()


def choose(link: DeviceLink, options: Options, asked: str | policies.Policy | None) -> Choice:
    """`asked` is the policy that the user asked for, if any."""
    name = asked.name if isinstance(asked, policies.Policy) else asked
    command, llvm, level = link.command, options.llvm, options.opt_level
    if llvm is None:
        known = (command and command.llvm) or llvm_of(link) if command or name == policies.DRIVER else None
        llvm = min(max(known or DEFAULT, min(RELEASES)), max(RELEASES))
    if level is None:
        level = command.opt_level if command else 2
    if name and name != policies.DRIVER:
        return Choice(name, "option", llvm, level)
    if _skips_lld(link):
        return Choice("none", "driver", llvm, level)
    if command and not name:
        flag = passes_flag(link, llvm) if command.flag is None else command.flag
        return Choice(_lto(link, flag), "link-command", llvm, level)
    if name or link.flag_is_unused or passes_flag(link, llvm):
        return Choice(_lto(link, passes_flag(link, llvm)), "driver", llvm, level)
    return Choice(policies.default_name(link.triple), "assumed", llvm, level)


def flag_is_unknown(link: DeviceLink, options: Options) -> bool:
    """Its driver does not pass the flag, and nothing shows whether its user does.

    For IR of no known producer, the pass itself is the question, so the flag is taken to be there.
    """
    is_assumed = family(link.triple) == "amdgpu" and choose(link, options, options.policy).source == "assumed"
    return is_assumed and producer_of_link(link) is not UNKNOWN_PRODUCER


def llvm_of(link: DeviceLink) -> int | None:
    """An old library links with a new toolchain, so only the newest release says which toolchain it is."""
    return max((module.producer or 0 for module in link.outlines), default=0) or None


def producer_of_link(link: DeviceLink) -> Producer:
    languages = {ir.place.language or language_of(ir.unit.outline) for ir in link.taken}
    return next((producer for producer in PRODUCERS if producer.language in languages), UNKNOWN_PRODUCER)


def passes_flag(link: DeviceLink, llvm: int) -> bool:
    """Whether the driver gives lld -amdgpu-internalize-symbols without being asked."""
    drivers = {ir.place.driver for ir in link.taken}
    if family(link.triple) != "amdgpu" or "linker-wrapper" in drivers:
        return False
    return producer_of_link(link).driver_passes_flag(is_bundled="bundler" in drivers, release=RELEASES[llvm])


def imports_all(link: DeviceLink) -> bool:
    """HIP's classic driver passes -force-import-all under ThinLTO."""
    is_classic = producer_of_link(link) is HIP and any(ir.place.driver == "bundler" for ir in link.taken)
    return is_classic or bool(link.command and link.command.imports_all)


def _skips_lld(link: DeviceLink) -> bool:
    """SPIR-V is linked with llvm-link. The bitcode in a JIT executable is compiled as it is, at run time."""
    place = link.taken[0].place
    return family(link.triple) == "spir" or bool(place.linked_in and place.language == OPENMP.language)


def _lto(link: DeviceLink, flag: bool) -> str:
    if not flag or family(link.triple) != "amdgpu":
        return "lto"
    return "amdgpu-thinlto" if any(map(is_thin, link.outlines)) else "amdgpu-lto"

"""All the needs of one image: the host's, the user's, the runtime's and the inferred ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..base.recent import Recent
from ..device.predicted import STRUCTOR_KERNELS, is_exported
from ..facts.releases import RELEASES
from ..gpus.triples import family
from ..host import conventions
from ..host.inferred import inferred_needs
from ..inputs.contents import DeviceIR
from ..model import Module, Need
from ..producers import producer_of
from .images import CompiledImage, SimulatedImage

_MERGED = Recent[tuple[list[Need], list[str]]]()


def merge(needs: Iterable[Need]) -> list[Need]:
    """One need for each name, with the first evidence and the most specific kind and role."""
    merged: dict[str, Need] = {}
    for need in needs:
        first = merged.setdefault(need.symbol, need)
        if first is not need and (first.kind == "any" or not first.role):
            kind = need.kind if first.kind == "any" else first.kind
            merged[need.symbol] = first._replace(
                kind=kind, role=first.role or need.role, language=first.language or need.language
            )
    return [merged[name] for name in sorted(merged)]


def of_link(image: SimulatedImage, llvm: int) -> list[Need]:
    """These follow from the inputs alone: a need that depended on the policy could never be lost."""
    link = image.link
    stated = [*image.needs, *offered(ir for ir in link.taken if ir not in link.hosted)]
    if family(link.triple) == "spir":
        stated = _by_symbol(stated, link.outlines)
    releases = {llvm, *(module.producer for module in link.outlines if module.producer in RELEASES)}
    kernels = [need.symbol for need in stated if need.kind != "variable"]
    return merge(
        (
            *stated,
            *conventions.kernel_environments(link.defined, kernels, filter(None, releases)),
            *conventions.probed(link.defined, filter(None, releases)),
            *conventions.profile(
                _profile_names(link.outlines),
                openmp=any("openmp-device" in m.flags for m in link.outlines),
                hides_version=any(map(_hides_version, link.outlines)),
            ),
        )
    )


def _by_symbol(needs: Iterable[Need], modules: Sequence[Module]) -> list[Need]:
    """SPIR-V keeps a device_global's unique id beside it, so the host finds it by that, even if it is static."""
    symbols = {
        key: module.symbols[name]
        for module in modules
        for name, unique_id in module.device_globals.items()
        for key in (name, unique_id)
    }
    return [
        need._replace(symbol=symbols[need.symbol].name) if need.symbol in symbols else need
        for need in needs
        if need.symbol not in symbols or not symbols[need.symbol].is_local
    ]


def offered(files: Iterable[DeviceIR]) -> Iterator[Need]:
    return (need for ir in files for need in inferred_needs(ir.unit.outline))


def _hides_version(module: Module) -> bool:
    version = module.symbols.get(conventions.PROFILE_VERSION)
    return version is not None and version.visibility == "hidden"


def _profile_names(modules: Sequence[Module]) -> list[str]:
    return [
        n for m in modules for n, s in m.symbols.items() if n.startswith(("__prof", "__llvm_pr")) and is_exported(m, s)
    ]


def _merged(needs: tuple[Need, ...]) -> tuple[list[Need], list[str]]:
    """Also returns the kernels that have an environment."""
    return merge(needs), [
        need.symbol for need in needs if need.kind == "kernel" and producer_of(need.language).has_kernel_environments
    ]


def of_compiled(image: CompiledImage, sources: Sequence[SimulatedImage] = ()) -> list[Need]:
    """If a name such as the RPC client is still there as a local symbol, some code is taken to use it."""
    exports = image.exports
    stated, kernels = _MERGED.get(image.needs, lambda: _merged(image.needs))
    present = exports.variables | {name for name, kind in exports.local.items() if kind == "variable"}
    structors = STRUCTOR_KERNELS.get(family(exports.triple), {}).values()
    conventional = [
        *conventions.kernel_environments(present, kernels, RELEASES),
        *(n for source in sources for n in conventions.kernel_environments(source.link.defined, kernels, RELEASES)),
        *conventions.absent_environments(present, (name for name in kernels if name in exports.kernels)),
        *conventions.probed(present, RELEASES),
        *conventions.profile(sorted(exports.variables), openmp=bool(kernels)),
        *conventions.structor_kernels(n for n in structors if n in exports.kernels or n in exports.local),
    ]
    return merge((*stated, *conventional)) if conventional else stated

"""All the needs of one image: the host's, the user's, the runtime's and the inferred ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..model import Module, Need
from ..native.image import NativeImage
from ..native.predicted import STRUCTOR_KERNELS, is_exported
from ..needs import conventions
from ..needs.inferred import inferred_needs
from ..targets import family
from ..versions import RELEASES
from .links import Link
from .subjects import Subject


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


def of_link(subject: Subject, link: Link, llvm: int) -> list[Need]:
    """These follow from the inputs alone: a need that depended on the policy could never be lost."""
    stated = [*subject.needs, *(() if subject.has_host else offered(link))]
    releases = {llvm, *(module.producer for module in link.outlines if module.producer in RELEASES)}
    kernels = [need.symbol for need in stated if need.kind != "variable"]
    return merge(
        (
            *stated,
            *conventions.kernel_environments(link.defined, kernels, filter(None, releases)),
            *conventions.probed(link.defined, filter(None, releases)),
            *conventions.profile(
                _profile_names(link.outlines), openmp=any("openmp-device" in m.flags for m in link.outlines)
            ),
        )
    )


def offered(link: Link) -> Iterator[Need]:
    return (need for module in link.outlines for need in inferred_needs(module))


def _profile_names(modules: Sequence[Module]) -> list[str]:
    return [
        n for m in modules for n, s in m.symbols.items() if n.startswith(("__prof", "__llvm_pr")) and is_exported(m, s)
    ]


def of_finished(subject: Subject, image: NativeImage) -> list[Need]:
    """A probed name that is still there as a local symbol is taken to be in use."""
    present = image.variables | {name for name, kind in image.local.items() if kind == "variable"}
    structors = STRUCTOR_KERNELS.get(family(image.triple), {}).values()
    kernels = [need.symbol for need in subject.needs if need.kind == "kernel" and need.language == "openmp"]
    return merge(
        (
            *subject.needs,
            *conventions.kernel_environments(present, kernels, RELEASES),
            *conventions.absent_environments(present, (name for name in kernels if name in image.kernels)),
            *conventions.probed(present, RELEASES),
            *conventions.profile(sorted(image.variables), openmp=bool(kernels)),
            *conventions.structor_kernels(n for n in structors if n in image.kernels or n in image.local),
        )
    )

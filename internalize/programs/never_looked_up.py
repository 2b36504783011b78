"""Device code in which no host looks a name up. It is left out, each piece with its reason."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..base.textio import PathLike
from ..containers.format import InputFile
from ..facts.exemptions import Exempted, Exemption
from ..host.format import HostCode
from ..inputs.contents import Contents
from ..inputs.outcomes import Diagnostic
from ..model import NestedPath
from .images import CompiledImage, DeviceImage


def without_unsearched(
    images: Sequence[DeviceImage], contents: Contents, paths: Sequence[PathLike]
) -> tuple[Sequence[DeviceImage], list[Diagnostic]]:
    """A file that is named is always checked."""
    named = {NestedPath(os.fspath(path)) for path in paths}
    tools = {
        host.place.input: why for host in contents.hosts if (why := as_a_tool(host)) and host.place.input not in named
    }
    reasons: dict[DeviceImage, Exemption] = {}
    for image in (image for image in images if isinstance(image, CompiledImage) and not image.needs):
        if image.region == "data":
            reason = tools.get(image.inputs[0]) or _by_content(image) or _if_empty(image)
        else:
            reason = None if image.scopes or image.inputs[0] in named else _by_content(image) or _if_library(image)
        reasons |= {image: reason} if reason else {}
    kept = [image for image in images if image not in reasons]
    return kept, list(_diagnostics(reasons, tools, {file for image in kept for file in image.inputs}))


def _diagnostics(
    reasons: dict[DeviceImage, Exemption], tools: dict[NestedPath, Exemption], checked: set[NestedPath]
) -> Iterator[Diagnostic]:
    yield from (Exempted(reason, image.origin) for image, reason in reasons.items())
    files = {image.inputs[0]: reason for image, reason in reasons.items()} | tools
    yield from (InputFile(file, "excluded", reason.reason) for file, reason in files.items() if file not in checked)


def as_a_tool(host: HostCode) -> Exemption | None:
    """A package may hold a copy of a runtime or a profiler, which keeps kernels of its own in its data."""
    if not host.dynamic or host.needs:
        return None
    if host.dynamic.kind == "profiler":
        return Exemption.PROFILER
    return Exemption.RUNTIME_LIBRARY if Exemption.RUNTIME_LIBRARY.covers(host.dynamic.soname) else None


def _by_content(image: CompiledImage) -> Exemption | None:
    exports = image.exports
    if exports.is_shader:
        return Exemption.SHADER
    is_probe = exports.format == "spirv" and exports.kernels and all(map(Exemption.PROBE.covers, exports.kernels))
    return Exemption.PROBE if is_probe else None


def _if_empty(image: CompiledImage) -> Exemption | None:
    exports = image.exports
    names = (
        *exports.kernels,
        *exports.variables,
        *(name for name, kind in exports.local.items() if kind != "function"),
    )
    return Exemption.NO_NAMES if not exports.is_label_only and all(map(Exemption.NO_NAMES.covers, names)) else None


def _if_library(image: CompiledImage) -> Exemption | None:
    """Such as the SPIR-V files that Intel's SYCL runtime links in for itself."""
    is_library = not image.exports.kernels and any(map(Exemption.COMPILERS_LIBRARY.covers, image.exports.names()))
    return Exemption.COMPILERS_LIBRARY if is_library else None

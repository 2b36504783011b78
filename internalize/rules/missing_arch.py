"""A target that --require-arch names has no image."""

from __future__ import annotations

from collections.abc import Iterable

from ..names import listing
from ..options import Options
from ..program.images import DeviceImage
from ..program.program import Program
from ..results import Finding
from ..targets import runs_on
from .rule import Rule
from .toolchain import Compiler, compiler_of, to_build_for


def _fat_binaries(images: Iterable[DeviceImage]) -> dict[str, list[DeviceImage]]:
    groups: dict[str, list[DeviceImage]] = {}
    for image in images:
        for place in image.places:
            # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
            scopes = place.scopes[:1] if place.driver == "linker-wrapper" else place.scopes[-1:]
            groups.setdefault("".join(scopes), []).append(image)
    # nvcc adds a device link even where there is nothing to link, and nothing is ever looked up in its image.
    return {scope: group for scope, group in groups.items() if not all(image.is_empty for image in group)} or groups


def _serves(group: Iterable[DeviceImage], arch: str) -> bool:
    return any(runs_on(image.arch, arch, is_ptx=image.is_ptx) and not image.lacks_processor for image in group)


def finding(
    arch: str, origin: str, file: str, have: Iterable[str], count: int | None, compiler: Compiler = "clang"
) -> Finding:
    """`count` is how many fat binaries lack the target, where there are several."""
    targets = listing(sorted(target or "no target" for target in have), most=12)
    which = "it has" if count is None else f"{count} of its fat binaries have"
    return Finding(
        "missing-arch",
        "error",
        arch,
        arch,
        "--require-arch",
        cause=f"no image in {origin} runs on {arch}: {which} {targets}",
        effect='the runtime finds no code for that GPU ("hipErrorNoBinaryForGpu", "no kernel image")',
        fix=to_build_for(arch, compiler),
        origin=origin,
        file=file,
    )


def find(program: Program, options: Options) -> list[Finding]:
    """Each fat binary is loaded on its own, so each must have the target."""
    if not options.require_arch:
        return []
    groups = _fat_binaries(image for image in program.all_images if image.region != "data")
    inputs = _fat_binaries(program.prelinked)
    device_links = {scope for host in program.contents.hosts for scope in host.device_links}
    findings = []
    for arch in dict.fromkeys(options.require_arch):
        parts = program.contents.unreadable
        unread = {scope for part in parts if runs_on(part.place.arch, arch) for scope in part.place.scopes or ("",)}
        # Where nvcc's linked image does not fit, the driver links the objects again, if each of them does fit.
        relinkable = {group[0].places[0].file for group in inputs.values()}
        relinkable -= {group[0].places[0].file for group in inputs.values() if not _serves(group, arch)}
        lacking: dict[str, list[list[DeviceImage]]] = {}
        for scope, group in groups.items():
            is_relinked = scope in device_links and group[0].places[0].file in relinkable
            if scope not in unread and not is_relinked and not _serves(group, arch):
                lacking.setdefault(group[0].places[0].file, []).append(group)
        for file, found in lacking.items():
            have = {"" if image.lacks_processor else image.target for group in found for image in group}
            count, first = len(found) if len(groups) > 1 else None, found[0][0]
            findings.append(finding(arch, file, first.file, have, count, compiler_of(first, program)))
    return findings


RULE = Rule(
    summaries={"missing-arch": "A required target has no image."},
    title="there is no image for {}",
    in_program=find,
    every_command=True,
)

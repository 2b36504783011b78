"""A target that --require-arch names has no image."""

from __future__ import annotations

from ..names import listing
from ..options import Options
from ..program.images import DeviceImage
from ..program.program import Program
from ..results import Finding
from ..targets import runs_on
from .rule import Rule


def _find(program: Program, options: Options) -> list[Finding]:
    """Each fat binary is loaded on its own, so each must have the target."""
    if not options.require_arch:
        return []
    groups: dict[str, list[DeviceImage]] = {}
    for image in program.all_images:
        for place in image.places:
            # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
            scopes = place.scopes[:1] if place.driver == "linker-wrapper" else place.scopes[-1:]
            groups.setdefault("".join(scopes), []).append(image)
    findings = []
    for arch in dict.fromkeys(options.require_arch):
        unread = {
            scope
            for d in program.contents.unreadable
            if runs_on(d.place.arch, arch)
            for scope in d.place.scopes or ("",)
        }
        lacking: dict[str, list[list[DeviceImage]]] = {}
        for scope, group in groups.items():
            if scope not in unread and not any(runs_on(s.arch, arch, is_ptx=s.is_ptx) for s in group):
                lacking.setdefault(group[0].file, []).append(group)
        for file, found in lacking.items():
            have = listing(sorted({s.target or "no target" for group in found for s in group}), most=12)
            which = "it has" if len(found) == 1 and len(groups) == 1 else f"{len(found)} of its fat binaries have"
            findings.append(
                Finding(
                    "missing-arch",
                    "error",
                    arch,
                    arch,
                    "--require-arch",
                    cause=f"no image in {file} runs on {arch}: {which} {have}",
                    effect='the runtime finds no code for that GPU ("hipErrorNoBinaryForGpu", "no kernel image")',
                    fix=f"build with --offload-arch={arch}",
                    origin=file,
                    file=file,
                )
            )
    return findings


RULE = Rule(
    summaries={"missing-arch": "A required target has no image."},
    title="there is no image for {}",
    in_program=_find,
    every_command=True,
)

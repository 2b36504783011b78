"""The missing-arch rule."""

from __future__ import annotations

from collections.abc import Sequence

from ..containers.unpack import Damage
from ..names import listing
from ..results import Finding
from ..targets import runs_on
from .subjects import Subject


def missing_archs(required: Sequence[str], subjects: Sequence[Subject], damage: Sequence[Damage]) -> list[Finding]:
    """Each fat binary is loaded on its own, so each must have the target."""
    groups: dict[str, list[Subject]] = {}
    for subject in subjects if required else ():
        for place in subject.places:
            # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
            scopes = place.scopes[:1] if place.driver == "linker-wrapper" else place.scopes[-1:]
            groups.setdefault("".join(scopes), []).append(subject)
    findings = []
    for arch in dict.fromkeys(required):
        unread = {scope for d in damage if runs_on(d.place.arch, arch) for scope in d.place.scopes or ("",)}
        lacking: dict[str, list[list[Subject]]] = {}
        for scope, group in groups.items():
            if scope not in unread and not any(runs_on(s.code.arch, arch, is_ptx=s.format == "ptx") for s in group):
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

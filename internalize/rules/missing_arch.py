"""A target that --require-arch names has no image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..base.names import listing
from ..facts.exemptions import Exemption
from ..results import Finding
from .rule import BuildCase, Rule, in_file
from .toolchain import Compiler, compiler_of, to_build_for


def finding(arch: str, origin: str, have: Iterable[str], count: int | None, compiler: Compiler = "clang") -> Finding:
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
        file=origin,
    )


def find(case: BuildCase) -> Iterator[Finding]:
    """Each fat binary is loaded on its own, so each must have the target."""
    if not case.machine.gpus:
        return
    loaded = [fat for p in case.build.programs for fat in p.fat_binaries if fat.images[0].region != "data"]
    used = {fat for fat in loaded if not fat.is_empty} or set(loaded)
    for fat in set(loaded) - used:
        case.exempt(Exemption.EMPTY_FAT_BINARY, fat.images[0].origin)
    for gpu in case.machine.gpus:
        for program in case.build.programs:
            if lacking := [fat for fat in program.fat_binaries if fat in used and not fat.serves(gpu)]:
                have = {"" if image.lacks_processor else image.target for fat in lacking for image in fat.images}
                count, first = len(lacking) if len(used) > 1 else None, lacking[0].images[0]
                found = finding(str(gpu), str(program.file), have, count, compiler_of(first, case.build))
                yield in_file(found._replace(needed_by=case.machine.evidence), first.places[0], program.file)


RULE = Rule(
    summaries={"missing-arch": "A required target has no image."},
    title="there is no image for {}",
    in_build=find,
    every_command=True,
)

"""A linked program looks names up on a device, and has no device code for them."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Need
from ..results import Finding
from .rule import BuildCase, Rule, in_file

_EFFECTS = {
    "openmp": "the program crashes or falls back to the host at its first target region",
    "hip": '"invalid device function" or "hipErrorNoBinaryForGpu" at the first launch',
    "cuda": "the program does not load, or the first launch fails",
}


def _cause_and_fix(need: Need) -> tuple[str, str]:
    if need.scope and need.scope.kind != "file" and need.language == "cuda":
        cause = "its fat binary is empty, or the -rdc objects never went through a device link"
        return cause, "link with nvcc, or add the output of `nvcc -dlink` to the link"
    return (
        "no device link ran: the link line has no --offload-arch, or every offload object is in an archive",
        "link with the compiler's offload options (--offload-arch=GPU, or --offload-link); if the offload objects "
        "are all in archives, name one of them directly or use --whole-archive",
    )


def _find(case: BuildCase) -> Iterator[Finding]:
    for host, needs in case.build.without_image:
        for need in {need.symbol: need for need in needs}.values():
            cause, fix = _cause_and_fix(need)
            effect = _EFFECTS.get(need.language, "the look-up fails")
            cause = f"{host.place.origin} has no device image for it; most likely {cause}"
            yield in_file(Finding("no-image", "error", need.symbol, "", need.evidence, cause, effect, fix), host.place)


RULE = Rule(
    summaries={"no-image": "A linked program has offload entries or registrations, and no device code for them."},
    title="there is no device image in which to look up {}",
    in_build=_find,
)

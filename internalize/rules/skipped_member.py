"""The link of a SYCL program took an archive member's host code, and never saw its device code."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import encode
from ..containers.reader import map_file
from ..results import Finding
from .rule import BuildCase, Rule, in_file


def _find(case: BuildCase) -> Iterator[Finding]:
    contents = case.build.contents
    members = [ir for ir in contents.ir if ir.place.member and ir.place.language == "sycl"]
    programs = (h for h in contents.hosts if members and h.is_linked and not (h.place.origin.parts or h.problems))
    for program in programs:
        images = [image for image in case.build.all_images if program.scope in image.scopes]
        needs = (need for own in (program.needs, *(image.needs for image in images)) for need in own)
        known = {need.symbol for need in needs if need.source != "option"}
        known.update(name for image in images for name in image.definitions())
        data = map_file(program.place.origin.file)
        for ir in members:
            kernels = (name for name, s in ir.unit.outline.symbols.items() if s.is_kernel and name not in known)
            # The code that submits a kernel has its name as a string.
            for name in (name for name in kernels if data.find(encode(name) + b"\0") >= 0):
                member = ir.place.scopes[0].host if ir.place.scopes else ir.place.origin
                cause = f"the link took the host code of {member}, and the SYCL driver did not see that archive"
                fix = "give the archive, or its -L and -l, to the driver itself with -fsycl, and not behind -Wl"
                effect = f'"No kernel named {name} was found" when it is submitted'
                yield in_file(Finding("not-linked", "error", name, "", str(member), cause, effect, fix), program.place)


RULE = Rule(summaries={}, title="the host cannot resolve {}", in_build=_find)

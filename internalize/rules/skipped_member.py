"""The link of a SYCL program took an archive member's host code, and never saw its device code."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import encode
from ..host.format import HostCode
from ..inputs.contents import DeviceIR
from ..inputs.reopen import reopen
from ..producers import SYCL
from ..programs.build import Build
from .faults import Fault, FaultKind
from .rule import BuildCase, Rule

_FIX = "give the archive, or its -L and -l, to the driver itself with -fsycl, and not behind -Wl"


def _find(case: BuildCase) -> Iterator[Fault]:
    contents = case.build.contents
    members = [ir for ir in contents.ir if ir.place.member and ir.place.language == SYCL.language]
    for program in (host for host in contents.hosts if members and host.is_linked and not host.problems):
        known, data = (
            _names_in(program, case.build),
            reopen(program.place.input, case.build.contents.systems, case.options.limits),
        )
        for ir in members:
            kernels = (name for name, s in ir.unit.outline.symbols.items() if s.is_kernel and name not in known)
            # The code that submits a kernel has its name as a string.
            submitted = (name for name in kernels if data.find(encode(name) + b"\0") >= 0)
            yield from (_fault(name, ir).in_file(program.place) for name in submitted)


def _names_in(program: HostCode, build: Build) -> set[str]:
    images = [image for image in build.all_images if program.scope in image.scopes]
    needs = (*program.needs, *(need for image in images for need in image.needs))
    return {need.symbol for need in needs if need.source != "option"}.union(*(i.definitions() for i in images))


def _fault(kernel: str, ir: DeviceIR) -> Fault:
    member = ir.place.scopes[0].host if ir.place.scopes else ir.place.origin
    cause = f"the link took the host code of {member}, and the SYCL driver did not see that archive"
    return Fault(FaultKind.NOT_LINKED, cause, (_FIX,), kernel, str(member), SYCL.on_lost_kernel.format(kernel))


RULE = Rule(in_build=_find)

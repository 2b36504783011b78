"""A linked program looks names up on a device, and has no device code for them."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts.exemptions import Exemption
from ..producers import producer_of
from .faults import Fault, FaultKind
from .rule import BuildCase, Rule

_NO_NVLINK = (
    "its fat binary is empty, or the -rdc objects never went through a device link",
    "link with nvcc, or add the output of `nvcc -dlink` to the link",
)
_NO_OFFLOAD_LINK = (
    "no device link ran: the link line has no --offload-arch, or every offload object is in an archive",
    "link with the compiler's offload options (--offload-arch=GPU, or --offload-link); if the offload objects "
    "are all in archives, name one of them directly or use --whole-archive",
)


def _find(case: BuildCase) -> Iterator[Fault]:
    for host, needs in case.build.without_image:
        if host.is_dispatcher and len(needs) < len(host.needs):  # Its makers empty the fat binaries of dropped GPUs.
            case.exempt(Exemption.DISPATCHER, str(host.place.input))
            continue
        for need in {need.symbol: need for need in needs}.values():
            producer = producer_of(need.language)
            has_fat_binary = need.scope and need.scope.kind != "file"
            reason, fix = _NO_NVLINK if has_fat_binary and producer.has_own_device_link else _NO_OFFLOAD_LINK
            cause = f"{host.place.origin} has no device image for it; most likely {reason}"
            effect = producer.on_no_device_code
            yield Fault(FaultKind.NO_DEVICE_CODE, cause, (fix,), need.symbol, need.evidence, effect).in_file(host.place)


RULE = Rule(in_build=_find)

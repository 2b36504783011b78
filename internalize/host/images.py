"""The device images in a host file that no section's name gives away."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..containers.budget import Budget
from ..containers.format import Part
from ..containers.objects.sections import Stored
from ..containers.reader import Bytes
from ..errors import InputError
from .format import HostCode
from .memory import HostMemory


def find(
    data: Bytes, sections: list[Stored], host: HostCode, memory: Callable[[], HostMemory], budget: Budget
) -> Iterator[Part]:
    from ..containers import embedded

    taken = []
    if host.descriptors:
        from . import sycl

        for part in sycl.images(memory(), host.descriptors, budget):
            yield part
            taken += [part.data] if isinstance(part.data, Bytes) else []
    yield from embedded.in_host_file(data, sections, taken, budget)


def with_sycl_accounted_for(host: HostCode, sections: list[Stored]) -> HostCode:
    if host.descriptors or host.problems or not any(section.is_sycl_image for section in sections):
        return host
    error = InputError(host.place.origin, "it holds SYCL images, but their descriptor cannot be found")
    return replace(host, problems=(error,))

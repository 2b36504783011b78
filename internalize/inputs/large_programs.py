"""Reads large linked files: one on each core, and of their NVIDIA images only those that decide the verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any

from ..base.worker import Pool, Task, run_all
from ..containers.budget import Budget
from ..containers.format import ContainerContext, Part
from ..containers.unpack import LargeProgram, Postponed, Unreadable
from ..device.exports import Exports
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..gpus.targets import Gpu, select
from ..gpus.triples import NVPTX
from ..host.format import HostCode
from ..model import LookupScope, Need
from .collector import Collector, Pieces, Reading
from .contents import CompiledCode

_READABLE = ("cubin", "ptx")
_STOPPED = "the worker that read it stopped"


def read_all(programs: Sequence[LargeProgram], reading: Reading, gpus: Sequence[Gpu]) -> Iterator[Pieces]:
    """In the order given. If there are `gpus`, only their images matter."""
    options = reading.options
    jobs = options.jobs if len(programs) == 1 else 1  # One program alone spreads its own images over the cores.
    found: dict[int, Pieces | InputError] = {}
    by_size = sorted(range(len(programs)), key=lambda at: -programs[at].data.size)
    tasks = {
        at: Task(str(programs[at].place.origin), _Reader(programs[at], reading, gpus, jobs).read, _STOPPED)
        for at in by_size
    }
    if options.jobs > jobs:
        with suppress(InputError):  # Where no process can be started, this one does the rest of the work.
            results = run_all(tasks.values(), replace(options.limits, max_memory=0), options.jobs)
            for at, task in tasks.items():
                options.progress(f"reading library {len(found) + 1} of {len(programs)}: {task.origin}")
                found[at] = next(results)
    for at, program in enumerate(programs):
        result = found.pop(at) if at in found else attempt(tasks[at].origin, tasks[at].run)
        yield Pieces(unreadable=[Unreadable(result, program.place)]) if isinstance(result, InputError) else result


class _Reader:
    def __init__(self, program: LargeProgram, reading: Reading, gpus: Sequence[Gpu], jobs: int) -> None:
        self._program, self._reading, self._jobs = program, reading, jobs
        # Which cubins a Jetson takes depends on its driver.
        self._gpus = () if any("jetson" in gpu.facts.traits for gpu in gpus) else gpus
        self._shapes_in_data: set[tuple[str, ...]] = set()

    def read(self) -> Pieces:
        (data, place), limits = self._program, self._reading.options.limits
        self._reading.options.progress(f"reading {place.origin}")
        with closing(Pool[Any](replace(limits, max_memory=0), self._jobs)) as pool:
            self._collector = collector = Collector(self._reading, pool)
            unpacker = collector.unpacker(Budget(limits, data.size), choose=self._choose)
            collector.take(unpacker.unpack(data, place), place, unpacker)
            collector.workers.finish()
            wanted = self._worth_opening(collector.postponed)
            for number, (part, where) in enumerate(collector.postponed):
                if number in wanted:
                    collector.take(unpacker.part(part, where), where, unpacker)
                else:
                    collector.pieces.compiled.append(CompiledCode(_label(part.format, part.arch), where, "", 0, None))
            collector.workers.finish()
        collector.pieces.ir = [(file, ir, Budget(limits, data.size)) for file, ir, _ in collector.pieces.ir]
        return collector.pieces

    @property
    def _host(self) -> HostCode | None:
        return self._collector.pieces.hosts.get(self._program.place)

    def _choose(self, parts: list[Part], place: ContainerContext) -> list[Part]:
        readable = [part for part in parts if part.format in _READABLE]
        is_dispatched = place.region == "data" and self._host and self._host.is_dispatcher
        if not self._gpus or not all(part.format for part in parts):
            return [part for part in parts if not (is_dispatched and part.format == "lto")]
        if is_dispatched:
            # cuFFT has 24,000 of these, and only their targets are judged.
            is_new = (shape := tuple(part.name for part in readable)) not in self._shapes_in_data
            self._shapes_in_data.add(shape)
            return [part._replace(is_postponed=True) for part in readable if is_new]
        loaded = {id(part) for gpu in self._gpus for part in select(readable, gpu)}
        return [part._replace(is_postponed=part.format in _READABLE and id(part) not in loaded) for part in parts]

    def _worth_opening(self, postponed: Sequence[Postponed]) -> set[int]:
        """Every image helps to explain a lost name. Otherwise one shows whether a fat binary is empty."""
        needs: dict[LookupScope | None, list[Need]] = {}
        for need in self._host.needs if self._host else ():
            needs.setdefault(need.scope, []).append(need)
        opened = [code for code in self._collector.pieces.compiled if code.place.region != "data"]
        lost = (n for code in opened for n in code.exports.unresolved(needs.get(code.place.scopes[-1], ())))
        is_unclear = any(not scope or scope.kind != "blob" for scope in needs)
        if is_unclear or not all(Exemption.HEADER_OBJECT.covers(need.symbol) for need in lost):
            return set(range(len(postponed)))
        known = {code.place.scopes[-1] for code in opened} | needs.keys()
        firsts = {
            where.scopes[-1]: at for at, (_, where) in reversed(list(enumerate(postponed))) if where.region != "data"
        }
        # The first one of all says which toolkit made the file.
        return {at for scope, at in firsts.items() if scope not in known or (not opened and at == min(firsts.values()))}


@cache
def _label(format: str, arch: str) -> Exports:
    return Exports(format, NVPTX, arch, own_arch=arch, is_label_only=True)

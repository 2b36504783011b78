"""Reads finished code and large host code in workers, while the inputs are still being unpacked."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ..base.worker import Pool, Task
from ..containers.unpack import MachineCode, Unreadable
from ..device.exports import Exports
from ..device.format import DeviceFormat
from ..errors import InputError, attempt
from .contents import CompiledCode

T = TypeVar("T")
_BATCH_IMAGES, _BATCH_BYTES = 96, 128 << 20
_LARGE_IMAGE = 128 << 10
_MOST_PENDING = 64  # Each task for a worker may hold a file open.


class Workers:
    """Hands results back in the order that the work was given, so timing and --jobs never change a report."""

    def __init__(
        self,
        pool: Pool[Any],
        take_image: Callable[[CompiledCode | Unreadable], None],
        *,
        keep_data: bool,
    ) -> None:
        self._pool = pool
        self._take_image = take_image
        self._keep_data = keep_data
        self._batch: list[MachineCode[DeviceFormat]] = []
        self._pending: deque[Callable[[], None]] = deque()
        self._for_workers = 0

    def add_image(self, code: MachineCode[DeviceFormat]) -> None:
        self._batch.append(code)
        if code.data.size >= _LARGE_IMAGE and not code.data.is_mapped:
            # It was just decompressed. Reading it now lets the next image reuse its memory, which saves more time.
            self._read_batch(fork=False)
        elif len(self._batch) >= _BATCH_IMAGES or sum(p.data.size for p in self._batch) >= _BATCH_BYTES:
            self._read_batch(fork=True)

    def submit(
        self, origin: object, read: Callable[[], T], take: Callable[[T | InputError], None], *, fork: bool = True
    ) -> None:
        task = Task(str(origin), read, "the worker that read it stopped")
        # Where no process can be started, this one does the work.
        if fork and self._pool.jobs > 1 and attempt(origin, partial(self._pool.start, task)) is None:
            self._pending.append(lambda: take(self._pool.next_result()))
        else:
            self._pending.append(partial(take, attempt(origin, read)))
        self._for_workers += fork
        if self._for_workers >= _MOST_PENDING:
            self.finish()

    def finish(self) -> None:
        self._for_workers = 0
        while self._batch or self._pending:  # Taking up one result can add more.
            if self._batch:
                self._read_batch(fork=False)
            else:
                self._pending.popleft()()

    def _read_batch(self, *, fork: bool) -> None:
        batch, self._batch = self._batch, []
        # The bytes are not held on to, so that decompressed images can be freed.
        labels = [(code.format, code.place, code.data.size, code.data if self._keep_data else None) for code in batch]

        def read(code: MachineCode[DeviceFormat]) -> Exports | InputError:
            exports = attempt(code.data.origin, partial(code.format.read_at, code.data, code.place))
            code.data.release()
            return exports

        def take(results: list[Exports | InputError] | InputError) -> None:
            for at, (format, place, size, data) in enumerate(labels):
                result = InputError(place.origin, results.cause) if isinstance(results, InputError) else results[at]
                if isinstance(result, InputError):
                    self._take_image(Unreadable(result, place))
                else:
                    ending = (result.relocatable and format.object_ending) or format.ending
                    self._take_image(CompiledCode(result, place, ending, size, data))

        self.submit(batch[0].data.origin, lambda: list(map(read, batch)), take, fork=fork)

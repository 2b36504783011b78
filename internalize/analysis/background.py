"""Reads finished code and large host code in workers, while the inputs are still being unpacked."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ..containers.reader import Bytes
from ..containers.unpack import Payload, Place
from ..errors import InputError
from ..native.image import NativeImage
from ..worker import Pool, Task

T = TypeVar("T")
_BATCH_IMAGES, _BATCH_BYTES = 48, 64 << 20
_MOST_PENDING = 64  # Each may hold a file open.


def attempt(origin: object, read: Callable[[], T]) -> T | InputError:
    try:
        return read()
    except InputError as error:
        return error
    except MemoryError:
        return InputError(origin, "out of memory while reading it")


class Background:
    """Results are taken up in the order given and at fixed points, so neither timing nor --jobs shows in a report."""

    def __init__(
        self,
        pool: Pool[Any],
        take_image: Callable[[NativeImage | InputError, Place, Bytes | None], None],
        *,
        keep_data: bool,
    ) -> None:
        self._pool = pool
        self._take_image = take_image
        self._keep_data = keep_data
        self._batch: list[Payload] = []
        self._pending: list[Callable[[], None]] = []

    def add_image(self, payload: Payload) -> None:
        self._batch.append(payload)
        if len(self._batch) >= _BATCH_IMAGES or sum(p.data.size for p in self._batch) >= _BATCH_BYTES:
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
        if len(self._pending) >= _MOST_PENDING:
            self.finish()

    def finish(self) -> None:
        while self._batch or self._pending:  # Taking up one result can add more.
            if self._batch:
                self._read_batch(fork=False)
            else:
                self._pending.pop(0)()

    def _read_batch(self, *, fork: bool) -> None:
        from ..native.read import read_native

        batch, self._batch = self._batch, []
        places = [(payload.place, payload.data if self._keep_data else None) for payload in batch]

        def read(payload: Payload) -> NativeImage | InputError:
            image = attempt(payload.data.origin, partial(read_native, payload))
            payload.data.release()
            return image

        def take(images: list[NativeImage | InputError] | InputError) -> None:
            for at, (place, data) in enumerate(places):
                image = InputError(place.origin, images.cause) if isinstance(images, InputError) else images[at]
                self._take_image(image, place, data)

        self.submit(batch[0].data.origin, lambda: list(map(read, batch)), take, fork=fork)

"""Walks a MessagePack or YAML document once, and builds only the values that are asked for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from typing import Any, BinaryIO

from ..base.textio import as_text


class Packed:
    """After each step of `keys` or `items`, the caller takes one value in any of the four ways."""

    def __init__(self, file: BinaryIO) -> None:
        import msgpack

        self._unpacker = unpacker = msgpack.Unpacker(file, read_size=1 << 16, max_buffer_size=0, strict_map_key=False)
        self.value, self.skip, self.faults = unpacker.unpack, unpacker.skip, msgpack.UnpackException

    def keys(self) -> Iterator[Any]:
        return (self.value() for _ in range(self._unpacker.read_map_header()))

    def items(self) -> Iterator[object]:
        return iter(range(self._unpacker.read_array_header()))


class Yaml:
    """The same steps. Every scalar is a string."""

    def __init__(self, file: BufferedReader) -> None:
        import yaml

        self._yaml, self.faults = yaml, yaml.YAMLError
        self._parser: Any = yaml.CBaseLoader(as_text(file))

    def _next(self) -> Any:
        while isinstance(
            event := self._parser.get_event(), self._yaml.StreamStartEvent | self._yaml.DocumentStartEvent
        ):
            pass
        return event

    def _until_end(self) -> Iterator[None]:
        while not isinstance(self._parser.peek_event(), self._yaml.CollectionEndEvent):
            yield None
        self._next()

    def _inside(self, start: type) -> Iterator[None]:
        if not isinstance(event := self._next(), start):
            raise ValueError(f"line {event.start_mark.line + 1} has the wrong kind of value")
        return self._until_end()

    def keys(self) -> Iterator[Any]:
        return (self.value() for _ in self._inside(self._yaml.MappingStartEvent))

    def items(self) -> Iterator[object]:
        return self._inside(self._yaml.SequenceStartEvent)

    def value(self) -> Any:
        if isinstance(event := self._next(), self._yaml.MappingStartEvent):
            return {self.value(): self.value() for _ in self._until_end()}
        if isinstance(event, self._yaml.SequenceStartEvent):
            return [self.value() for _ in self._until_end()]
        return event.value

    skip = value


Cursor = Packed | Yaml


@contextmanager
def cursor_on(file: BufferedReader | BytesIO, *, is_yaml: bool) -> Iterator[Cursor]:
    cursor = Yaml(file) if is_yaml and isinstance(file, BufferedReader) else Packed(file)
    try:
        yield cursor
    except cursor.faults as error:
        raise ValueError(" ".join(str(error).split()) or "it ends too early") from None

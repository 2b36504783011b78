"""Remembers the last few results. The images of one fat binary follow each other, and have much in common."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Unlike `lru_cache` it compares keys, which for long ones takes a tenth of the time that hashing does."""

    def __init__(self) -> None:
        self._entries = deque[tuple[object, T]](maxlen=4)

    def get(self, key: object, make: Callable[[], T]) -> T:
        for known, result in self._entries:
            if known == key:
                return result
        self._entries.appendleft((key, result := make()))
        return result

"""What is particular to each offloading language, its compiler driver and its runtime."""

from __future__ import annotations

from .cuda import CUDA
from .hip import HIP
from .openmp import OPENMP
from .producer import Producer
from .sycl import SYCL

__all__ = ["CUDA", "HIP", "OPENMP", "PRODUCERS", "SYCL", "UNKNOWN_PRODUCER", "producer_of"]

PRODUCERS = (SYCL, HIP, CUDA, OPENMP)
"""If one link mixes languages, the first of these decides which driver runs it."""

_BY_LANGUAGE: dict[str, Producer] = {producer.language: producer for producer in PRODUCERS}
UNKNOWN_PRODUCER = Producer()


def producer_of(language: str) -> Producer:
    return _BY_LANGUAGE.get(language, UNKNOWN_PRODUCER)

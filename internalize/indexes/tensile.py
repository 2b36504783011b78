"""Tensile's index of GEMM kernels, for rocBLAS, hipBLASLt and hipSPARSELt.

It lists solutions, each with a kernel, and has a tree that picks one for a GPU and a problem. In the lazy layout the
tree's leaves name parts, and each part is an index with code objects of its own. The sources are Tensile's
SolutionLibrary.py, PlaceholderLibrary.hpp and HipSolutionAdapter.cpp, and rocBLAS's tensile_host.cpp.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from glob import escape
from io import BufferedReader, BytesIO
from typing import Any

from .cursor import Cursor, cursor_on
from .format import Index, Lookup, gpu_in, in_xnack_modes

_NAME = re.compile(r"(TensileLibrary.*|.*?)\.(dat|yaml)(?:\.zlib)?", re.S)
_MAIN = re.compile(r"TensileLibrary(?:_lazy)?(?:_(gfx[0-9a-f]+)(?:-xnack[-+])?)?")
_MAPPING = re.compile(r"Tensile(?:Lite)?Library\w*_Mapping\w*")
_HELPERS = "Kernels.so-000-{gpu}"
Leaves = dict[str, set[int | str]]
"""By GPU, the solutions and parts that a tree leads to. The empty name stands for every GPU."""
Solutions = dict[int, tuple[str, bool]]


def _owns(path: str) -> bool:
    """Whether a code object has one of Tensile's names, which shows its library even with no index."""
    return bool(re.fullmatch(r"(?:TensileLibrary_|Kernels\.so-000-).*\.(?:hsa)?co", os.path.basename(path)))


def _gpu_for(kernel: str) -> str | None:
    """The GPU in a kernel's name, or "" if it is for any. None if the name is not Tensile's."""
    isa = re.search(r"_ISA(?!000)([0-9a-f]+)(?:_|$)", kernel.replace("_ISA9010", "_ISA90a"))
    return (f"gfx{isa[1]}" if isa else "") if kernel.startswith("Cijk_") else None


def _recognise(path: str, head: bytes) -> bool:
    name = _NAME.fullmatch(os.path.basename(path))
    if not name:
        return False
    return name[1].startswith(("TensileLibrary", "TensileLiteLibrary")) or (
        head.startswith(b"\xa9solutions", 1) and b"sizeMapping" in head
    )


def _read(path: str, file: BufferedReader) -> Iterator[Lookup]:
    [(stem, ending)] = _NAME.findall(os.path.basename(path))[:1]
    if _MAPPING.fullmatch(stem):  # It names no kernel, and only has to be there.
        return
    root, leaves, solutions = _parse(file, is_yaml=ending == "yaml")
    main = _MAIN.fullmatch(stem)
    is_part = not main and (root != "Hardware" or stem.startswith("TensileLibrary_"))
    only_gpu = (main and main[1]) or ""  # Only that GPU's loader reads this file.
    for gpu, found in (item for item in leaves.items() if not only_gpu or item[0] in ("", only_gpu)):
        for is_source, names in _kernels(found, solutions):
            files = _of_part(escape(stem), is_source) if is_part else _of_whole(is_source)
            yield Lookup(names=names, files=files, gpu=gpu or only_gpu)
        for part in sorted(leaf for leaf in found if isinstance(leaf, str)):
            yield Lookup(files=_index(escape(part), ending), gpu=gpu or only_gpu)
    yield from (
        _around_part(stem, ending, is_empty=not any(leaves.values())) if is_part else _around_main(path, only_gpu)
    )


def _around_main(path: str, gpu: str) -> Iterator[Lookup]:
    # This file has the kernels that scale a matrix and sum partial results, which no index lists.
    yield Lookup(files=in_xnack_modes(_HELPERS, "hsaco"), gpu=gpu)
    # hipBLASLt finds no solution by its number without the mapping. Every release that compresses has one.
    if re.search(r"_lazy\w*\.dat\.zlib\Z", path) and "rocblas/" not in os.path.abspath(path):
        names = (f"Tensile{kind}Library_lazy{part}_Mapping" for kind in ("Lite", "") for part in ("_{gpu}", ""))
        yield Lookup(files=[file for name in names for file in _index(name, "dat")], gpu=gpu)


def _parse(file: BufferedReader, *, is_yaml: bool) -> tuple[str, Leaves, Solutions]:
    """The type of the tree's root, its leaves, and the solutions."""
    root, leaves, solutions, packed = None, Leaves(), Solutions(), dict[str, Any]()
    with cursor_on(file, is_yaml=is_yaml) as cursor:
        for key in cursor.keys():
            if key == "solutions":
                solutions.update(_solution(cursor) for _ in cursor.items())
            elif key == "library":
                root = _walk(cursor, leaves)
            elif key in ("format_version", "solutions_index", "solutions_blob"):
                packed[key] = cursor.value()
            else:
                cursor.skip()
    if root is None:
        raise ValueError("it has no library")
    return root, leaves, solutions | dict(_in_blob(packed))


def _in_blob(packed: dict[str, Any]) -> Iterator[tuple[int, tuple[str, bool]]]:
    """hipBLASLt's version 2 has a flat list of each solution's number, offset and length in one blob."""
    if int(version := packed.get("format_version", 1)) > 2:
        raise ValueError(f"its format_version {version} is not known")
    table = packed.get("solutions_index", ())
    for offset, length in zip(table[1::3], table[2::3], strict=True):
        with cursor_on(BytesIO(packed["solutions_blob"][offset : offset + length]), is_yaml=False) as cursor:
            yield _solution(cursor)


def _kernels(leaves: set[int | str], solutions: Solutions) -> Iterator[tuple[bool, list[str]]]:
    """The kernels of some leaves: first those written in assembly, and then those compiled from source."""
    numbers = [leaf for leaf in leaves if isinstance(leaf, int)]
    if unknown := [number for number in numbers if number not in solutions]:
        raise ValueError(f"its tree names solution {unknown[0]}, which it does not have")
    for is_source in (False, True):
        if names := sorted({name for name, source in map(solutions.__getitem__, numbers) if source == is_source}):
            yield is_source, names


def _around_part(stem: str, ending: str, *, is_empty: bool) -> Iterator[Lookup]:
    """An empty part loads no code object. Any other is reached only through a main index."""
    if is_empty:
        unused = (*in_xnack_modes(stem, "co"), *in_xnack_modes(stem, "hsaco"))
        yield Lookup(files=_index(escape(stem), ending), unused=unused)
    elif stem.startswith("TensileLibrary_") and (gpu := gpu_in(stem)):
        mains = (f"TensileLibrary{suffix}" for suffix in ("_lazy_{gpu}", "_{gpu}", "", "_lazy"))
        yield Lookup(files=[name for main in mains for name in _index(main, ending)], gpu=gpu)


def _index(stem: str, ending: str) -> tuple[str, ...]:
    return f"{stem}.{ending}", f"{stem}.{ending}.zlib"


def _of_whole(is_source: bool) -> tuple[str, ...]:
    """The loader opens every code object that has the GPU in its name, and asks each in turn."""
    return *(
        in_xnack_modes(_HELPERS, "hsaco") if is_source else in_xnack_modes("TensileLibrary_{gpu}", "co")
    ), "*{gpu}*co"


def _of_part(stem: str, is_source: bool) -> tuple[str, ...]:
    if not is_source:
        return in_xnack_modes(stem, "co")
    return in_xnack_modes(stem + "_{gpu}" if "fallback" in stem else stem, "hsaco")


def _solution(cursor: Cursor) -> tuple[int, tuple[str, bool]]:
    """Its number, its kernel, and whether that was compiled from source and not from assembly."""
    fields: dict[str, Any] = {}
    for key in cursor.keys():
        if key in ("name", "kernelName", "index", "sizeMapping"):
            fields[key] = cursor.value()
        else:
            cursor.skip()
    is_source = str(fields.get("sizeMapping", {}).get("sourceKernel")).lower() == "true"
    return int(fields["index"]), (fields.get("kernelName") or fields["name"], is_source)


def _walk(cursor: Cursor, leaves: Leaves) -> str:
    """Adds the leaves under one node, and returns its type."""
    kind, found, has_children = "", leaves.setdefault("", set()), False
    for key in cursor.keys():
        has_children |= key in ("rows", "map", "table", "trees", "indices", "index", "value")
        if key == "type":
            kind = cursor.value()
        elif key == "rows":
            for _ in cursor.items():
                _row(cursor, leaves)
        elif key == "map":
            for _ in cursor.keys():
                _walk(cursor, leaves)
        elif key in ("table", "trees", "indices"):
            found.update(_index_in(cursor.value()) for _ in cursor.items())
        elif key in ("index", "nullValue"):
            found.update(_index_in(value) for value in [cursor.value()] if value not in (None, "null", ""))
        elif key == "value":
            found.add(str(cursor.value()))
        else:
            cursor.skip()
    if not has_children:
        raise ValueError(f"its tree has a node of the unknown type {kind!r}")
    return kind


def _index_in(entry: Any) -> int:
    return _index_in(entry["index" if "index" in entry else "value"]) if isinstance(entry, dict) else int(entry)


def _row(cursor: Cursor, leaves: Leaves) -> None:
    """YAML sorts the keys, so the predicate may come after the library."""
    gpus: list[str] = []
    below: Leaves = {}
    for key in cursor.keys():
        if key == "library":
            _walk(cursor, below)
        elif key == "predicate":
            gpus = list(_processors(cursor.value()))
        else:
            cursor.skip()
    for inner, found in below.items():
        for name in [inner] if inner else gpus or [""]:
            leaves.setdefault(name, set()).update(found)


def _processors(predicate: Any) -> Iterator[str]:
    kind, value = predicate["type"], predicate.get("value")
    if kind in ("Processor", "TargetProcessor"):
        yield str(value)
    elif kind in ("AMDGPU", "And", "Or"):
        yield from (name for inner in (value if isinstance(value, list) else [value]) for name in _processors(inner))


INDEX = Index(recognise=_recognise, read=_read, owns=_owns, gpu_for=_gpu_for)

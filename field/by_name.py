"""The kernels that a package looks up by name, and which of them llvm-nm finds. Nothing here uses the product."""

import csv
import json
import lzma
import re
import struct
import tempfile
import zlib
from functools import cache
from pathlib import Path

import msgpack

from .truth import kernels_in


def _leaves(node):
    if isinstance(node, list):
        return {leaf for item in node for leaf in _leaves(item)}
    if "table" in node:
        return {entry["index"] for entry in node["table"]}
    if node.get("type") == "Single":
        return {node["index"]}
    children = [*node.get("rows", ()), *node.get("map", {}).values(), *node.get("trees", ())]
    return _leaves(children or node.get("library") or node["value"])


def _tensile(folder):
    for index in folder.rglob("TensileLibrary.dat"):
        document = msgpack.unpackb(index.read_bytes(), strict_map_key=False)
        names = {solution["index"]: solution["name"] for solution in document["solutions"]}
        rows = [(str(row["predicate"]), _leaves(row["library"])) for row in document["library"]["rows"]]
        for gpu in {re.search(r"gfx\w+", path.name)[0] for path in index.parent.glob("*co")}:
            found = set().union(*map(cache(kernels_in), index.parent.glob(f"*{gpu}*co")))
            reached = (
                leaf for predicate, leaves in rows if gpu in predicate or "gfx" not in predicate for leaf in leaves
            )
            yield from ((names[leaf], gpu, names[leaf] in found) for leaf in reached)


def _tables(folder):
    for table in folder.glob("**/hsa/gfx*/**/*.csv"):
        for row in csv.DictReader(table.read_text().splitlines()):
            file = table.parent / (row.get("knl_file") or row["co_name"]).strip()
            name = row["knl_name"].strip()
            yield name, re.search(r"hsa/(gfx\w+)", str(table))[1], file.exists() and name in kernels_in(file)
    for code in folder.rglob("*.hsaco"):
        if code.with_suffix(".json").exists():
            facts = json.loads(code.with_suffix(".json").read_text())
            yield facts["name"], facts["target"]["arch"], facts["name"] in kernels_in(code)


def _packs(folder):
    for pack in folder.rglob("*.aks2"):
        count, start = struct.unpack_from("<II", data := pack.read_bytes(), 8)
        contents, at = lzma.decompress(data[16:]), 0
        for _ in range(count):
            offset, size, length = struct.unpack_from("<8xIII", contents, at)
            gpu = contents[at + 20 : at + 19 + length].decode().rpartition("_")[2]
            at += 20 + length
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(contents[start + offset : start + offset + size])
                yield pack.parent.name, gpu, pack.parent.name in kernels_in(file.name)


def lookups(folder):
    """Each kernel, its GPU, and whether it is there."""
    return {*_tensile(folder), *_tables(folder), *_packs(folder)}


def gzipped_ptx(library):
    """The kernels in a library's gzip streams. cuobjdump cannot see those, so the text itself is searched."""
    data, kernels = memoryview(library.read_bytes()), set()
    for start in re.finditer(rb"\x1f\x8b\x08", data):
        try:
            text = zlib.decompressobj(31).decompress(data[start.start() :])
        except zlib.error:
            continue
        kernels.update(name.decode() for name in re.findall(rb"\.entry\s+([\w$]+)", text))
    return kernels

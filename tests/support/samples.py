"""Small inputs, and writers for the containers that no tool at hand produces."""

import bz2
import gzip
import hashlib
import io
import lzma
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

from .generator import HEADER, ref
from .paths import COMMAND

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GFX90A = "hipv4-amdgcn-amd-amdhsa--gfx90a"
KERNEL = "define protected amdgpu_kernel void @k() {\n  ret void\n}\n"
CHAIN = """
@leaf = internal addrspace(1) global i32 0
@shared = internal addrspace(1) global i32 0
define internal void @_ZN2ns6helperEi(i32) {
  store i32 0, ptr addrspace(1) @leaf
  store i32 0, ptr addrspace(1) @shared
  ret void
}
define internal void @detour() {
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @first() {
  call void @detour()
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @second() {
  store i32 0, ptr addrspace(1) @shared
  ret void
}
"""


def device(path, body, header=HEADER):
    Path(path).write_text(header + body + "\n")
    return str(path)


def variables(names):
    return "".join(f"{ref(name)} = protected addrspace(1) global i32 0\n" for name in names)


def bundle(entries):
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    at = len(table) + sum(24 + len(name.encode()) for name in entries)
    for name, data in entries.items():
        table += struct.pack("<QQQ", at, len(data), len(name.encode())) + name.encode()
        at += len(data)
    return table + b"".join(entries.values())


def ccob(data, version=3, method="zstd", size=None):
    stream = zstd.compress(data) if method == "zstd" else zlib.compress(data)
    size = len(data) if size is None else size
    sizes = {1: ("<I", [size]), 2: ("<II", [24 + len(stream), size]), 3: ("<QQ", [32 + len(stream), size])}
    layout, values = sizes[version]
    header = b"CCOB" + struct.pack("<HH", version, method == "zstd") + struct.pack(layout, *values)
    return header + hashlib.md5(data).digest()[:8] + stream


def offload_binary_v2(images):
    """Each image is its bytes and its string table. None for the bytes makes a metadata-only entry."""
    heap = bytearray()
    base = 32 + 40 * len(images)

    def put(data):
        heap.extend(bytes(-len(heap) % 8))
        heap.extend(data)
        return base + len(heap) - len(data)

    entries = b""
    for data, strings in images:
        records = b"".join(struct.pack("<QQQ", put(k.encode() + b"\0"), put(v), len(v)) for k, v in strings.items())
        fields = (2, 8, data is None, put(records), len(strings), put(data or b""), len(data or b""))
        entries += struct.pack("<HHIQQQQ", *fields)
    put(b"")
    return b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 2, base + len(heap), 32, len(images)) + entries + heap


def archive(members):
    out = b"!<arch>\n"
    for name, data in members.items():
        out += (
            f"{name + '/':<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
        )
    return out


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, data in files.items():
            file.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files, method=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as file:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            file.addfile(info, io.BytesIO(data))
    methods = {"": bytes, "gz": partial(gzip.compress, mtime=0), "bz2": bz2.compress, "xz": lzma.compress}
    return {**methods, "zstd": zstd.compress}[method](buffer.getvalue())


def renamed_after(data, start, name, within=None):
    """Changes a name in the device code that begins at `start`, and leaves the host's copy of it."""
    at = data.index(start)
    end = at + (within or struct.unpack_from("<Q", data, at + 40)[0])  # An ELF file's section headers come last.
    assert name.encode() in data[at:end]
    return data[:at] + data[at:end].replace(name.encode(), name[:-1].encode() + b"X") + data[end:]


def under_a_memory_cap(*arguments, cwd=None):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))

    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env={}, capture_output=True, text=True, preexec_fn=cap, timeout=120)

"""What the real tools find in one library.

A kernel counts as registered if its name is also a string in the host's read-only data. It is absent for a target if
one image of a fat binary has it and that target's image does not. Only the SYCL images are taken out by the product.
"""

import re
import struct
import subprocess
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import internalize

LLVM = Path("/usr/lib/llvm-22/bin")
_SECTION = re.compile(
    r"Name: (\S+) .*?(?:Offset: (\w+)\s+Size: (\d+)|RawDataSize: (\d+)\s+PointerToRawData: (\w+))", re.S
)
# A string may follow other data with no NUL between them. Only a mangled name shows where it starts then.
_STRINGS = re.compile(rb"(?<![\w$.])[\w$.]++(?=\0)"), re.compile(rb"_Z[\w$.]++(?=\0)")
_FATBIN = b"\x50\xed\x55\xba"
_BUNDLE = re.compile(rb"__CLANG_OFFLOAD_BUNDLE__|CCOB[\1-\3]\0[\0\1]\0")


class RefusedError(Exception):
    pass


class Truth(NamedTuple):
    kernels: set
    absent: set
    """Pairs of a kernel and a target."""
    defined: set
    """The names of any kind that some image defines."""
    strings: set


def _run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RefusedError(f"{command[0]} refuses it: {done.stderr.strip()}")
    return done.stdout


def kernels_in(code_object):
    names = _run(LLVM / "llvm-nm", "-D", "--defined-only", "-j", code_object).split()
    return {name.removesuffix(".kd") for name in names if name.endswith(".kd")}


def _sections(library):
    """Each section's name, and a function that reads it."""
    for name, offset, size, raw_size, pointer in _SECTION.findall(_run(LLVM / "llvm-readobj", "-S", library)):

        def read(at=int(offset or pointer, 0), size=int(size or raw_size)):
            with library.open("rb") as file:
                file.seek(at)
                return file.read(size)

        yield name, read


def _cuda(section, scratch):
    """Each fat binary, as a list of images: a target, its kernels, and all of its names."""
    at = 0
    while (at := section.find(_FATBIN, at)) >= 0:
        end = at + sum(struct.unpack_from("<HQ", section, at + 6))
        (scratch / "a.fatbin").write_bytes(section[at:end])
        at, images = end, []
        for part in _run("cuobjdump", "-symbols", "-ptx", "-all", scratch / "a.fatbin").split("\nFatbin ")[1:]:
            if part.startswith("ptx"):
                kernels = set(re.findall(r"\.entry\s+([\w$]+)", part))
                names = kernels | set(
                    re.findall(r"(?m)^(?:\.\w+ )?\.(?:global|const) [^=;\n]*?([\w$]+)(?:\[| =|;)", part)
                )
            else:
                rows = [line.split() for line in part.partition("symbols:")[2].splitlines() if line.strip()]
                kernels = {row[-1] for row in rows if row[-2].endswith("ENTRY")}
                names = {row[-1] for row in rows if row[-2] != "U"}
            images.append((re.search(r"arch = (\w+)", part)[1], kernels, names))
        yield images


def _hip(section, scratch):
    """llvm-objdump 22 extracts the wrong bytes from a compressed bundle, so this is left to the bundler."""
    starts = [match.start() for match in _BUNDLE.finditer(section) if match.start() % 8 == 0]
    for start, end in pairwise([*starts, len(section)]):
        if section.startswith((b"CCOB\2", b"CCOB\3"), start):  # The bundler refuses padding after these.
            end = start + struct.unpack_from("<I", section, start + 8)[0]
        (scratch / "a.hipfb").write_bytes(section[start:end])
        bundler = [LLVM / "clang-offload-bundler", "--type=o", "--input=a.hipfb"]
        entries = [entry for entry in _run(*bundler, "--list", cwd=scratch).split() if "--gfx" in entry]
        _run(*bundler, "--unbundle", f"--targets={','.join(entries)}", *(f"--output={e}" for e in entries), cwd=scratch)
        images = []
        for entry in entries:
            names = set(_run(LLVM / "llvm-nm", "-D", "--defined-only", "-j", scratch / entry).split())
            kernels = {name.removesuffix(".kd") for name in names if name.endswith(".kd")}
            images.append((entry.rpartition("--")[2], kernels, names))
        yield images


def _sycl(library, scratch):
    """The runtime looks for a kernel in all of a target's images, so they count as one."""
    targets = defaultdict(set)
    for image in internalize.images([library], extract=scratch / "images").images:
        if image.format == "spirv":
            names = re.findall(r'OpEntryPoint Kernel \S+ "([^"]+)"', _run("spirv-dis", "--raw-id", image.extracted))
        else:
            names = re.findall(r"(?m)^\w+ [tT] (\S+)", _run(LLVM / "llvm-nm", image.extracted))
        targets[image.arch].update(names)
    return [[(arch, names, names) for arch, names in targets.items()]]


def _is_absent_by_design(kernel, arch):
    """rocPRIM leaves out trampolines, but never the one for the image's own GPU."""
    own = arch.partition(":")[0].removeprefix("gfx").replace("90a", "910")
    return kernel.startswith("_ZN7rocprim") and "17trampoline_kernel" in kernel and f"target_archE{own}E" not in kernel


def of(library):
    sections = list(_sections(library))
    fat_binaries = []
    with tempfile.TemporaryDirectory() as folder:
        for name, read in sections:
            fat_binaries += _cuda(read(), Path(folder)) if name in (".nv_fatbin", ".nv_fatb") else ()
            fat_binaries += _hip(read(), Path(folder)) if name in (".hip_fatbin", ".hip_fat") else ()
        if any(name.startswith("__CLANG_") for name, _ in sections):
            fat_binaries += _sycl(library, Path(folder))
    data = (read() for name, read in sections if fat_binaries and name in (".rodata", ".lrodata", ".rdata"))
    strings = {text.decode() for part in data for pattern in _STRINGS for text in pattern.findall(part)}
    truth = Truth(set(), set(), set(), strings)
    for images in fat_binaries:
        registered = strings & {kernel for _, kernels, _ in images for kernel in kernels}
        truth.kernels.update(registered)
        for arch, kernels, names in images:
            truth.defined.update(names)
            truth.absent.update((k, arch) for k in registered - kernels if not _is_absent_by_design(k, arch))
    return truth

"""Seeded mutation of our own fixtures, through every parser.

python -m tests.support.fuzz FIRST_SEED COUNT
"""

import contextlib
import io
import os
import random
import signal
import sys
import tempfile
from pathlib import Path

from internalize.cli.main import main
from internalize.errors import InputError
from internalize.ir import bitstream, scanner

from . import samples
from .paths import FIXTURES, GRID, HIP

_FILES = """
    hip-basic/app hip-basic/main.22.old.o hip-basic/main.22.new.z.o hip-basic/libtwo.19.z.so hip-basic/main.aarch64.o
    hip-basic/libmain.aarch64.so hip-basic/librdc.22.old.a hip-basic/rdc-app.19.new hip-basic/binary.bundle
    hip-basic/text.bundle hip-basic/main.gfx90a.co hip-basic/main.host.ll openmp-grid-points/app-flag
    openmp-grid-points/grid.debug.o openmp-grid-points/grid.22.full.bc openmp-host-run/drop-scale cuda-basic/nvcc-app
    cuda-basic/speed.fatbin cuda-basic/size.fatbin cuda-basic/main.ptx sycl/libamdgcn.so sycl/amdgcn.o
    corners/corners.ll windows/hip.dll windows/cuda.dll windows/hip.obj windows/static.lib intel/sycl-app-aot
    toolchains/sycl-app-spirv kpack/two_gfx90a.kpack
"""
_CODE = (HIP / "main.gfx90a.co").read_bytes()
_APP = str(HIP / "consts")
TARGETS = {
    **{name: ((FIXTURES / name).read_bytes(), ["check", "--need=counter", "{}"]) for name in _FILES.split()},
    "ccob v1": (samples.ccob(samples.bundle({samples.GFX90A: _CODE}), 1, "zlib"), ["images", "{}"]),
    "offload v2": (samples.offload_binary_v2([(_CODE, {"arch": b"gfx90a", "symbols": bytes(4)})]), ["images", "{}"]),
    "kpack library": ((FIXTURES / "kpack/libtwo.so").read_bytes(), ["check", "{}"]),
    "zip": (samples.zipped({"a/lib.co": _CODE, "b.txt": b"text"}), ["images", "{}"]),
    **{f"tar {m}": (samples.tarred({"a/lib.co": _CODE}, m), ["images", "{}"]) for m in ("", "gz", "bz2", "xz", "zstd")},
    "file table": (f"[Code|Symbols]\n{HIP}/main.gfx90a.co|{HIP}/lib.hip\n".encode(), ["check", "{}"]),
    "log": ((FIXTURES / "reports/error-lines.txt").read_bytes(), ["diagnose", _APP, "--log", "{}"]),
    "globs": (
        b"a*\n[a-z]?\\*\n[!]]\n[^a-]*b*c\n",
        ["symbols", str(GRID / "library.full.bc"), "--policy=generic", "--keep-file", "{}"],
    ),
    "baseline": ((GRID / "baseline.v1.json").read_bytes(), ["check", _APP, "--baseline", "{}"]),
    "settings": (
        b'policy = "lto"\nneed = ["a"]\nstrict = true\nmax-memory = "8G"\nllvm = 19\n',
        ["check", _APP, "--config", "{}"],
    ),
    "report": ((GRID / "report.v1.json").read_bytes(), ["diff", str(GRID / "app-flag"), "{}"]),
}
_EDGES = (0, 1, 2, 7, 8, 64, 0x7F, 0xFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 1 << 32, (1 << 63) - 1, (1 << 64) - 1)
_SLOW = 60


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4, 16))):
        # Headers and tables are at the ends of a file, and after a magic number.
        anchors = [
            0,
            len(data) - 2500,
            rng.randrange(len(data)),
            data.find(rng.choice((b"\x7fELF", b"CCOB", b"__CL", b"\x03\x02\x23\x07", b"!<arch>")), 1),
        ]
        at = min(max(rng.choice(anchors), 0) + rng.randrange(rng.choice((128, 2500))), len(data) - 1)
        width = rng.choice((1, 2, 4, 8))
        match rng.randrange(6):
            case 0 | 1:
                data[at] ^= 1 << rng.randrange(8)
            case 2 | 3:
                at -= at % width
                data[at : at + width] = (rng.choice(_EDGES) % (1 << 8 * width)).to_bytes(width, "little")
            case 4:
                start = rng.randrange(len(data))
                data[at : at + width] = data[start : start + width]
            case 5:
                data[at : at + 1] = rng.choice((b'"', b"[", b"{", b"}", b"\n", b"@", b"\\", b"0", b","))
    return bytes(data)


def exit_code(arguments, data, folder):
    """Raises what the command line would report as unexpected, and TimeoutError on a hang."""
    path = Path(folder, "input")
    path.write_bytes(data)

    def hang(*_):
        raise TimeoutError

    os.environ["INTERNALIZE_TRACEBACK"] = "1"
    previous = signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SLOW)
    limits = ["--timeout=20", "--max-memory=4G", "-o", str(Path(folder, "output"))]
    try:
        with contextlib.redirect_stderr(io.StringIO()) as said:
            code = main([*(argument.replace("{}", str(path)) for argument in arguments), *limits])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert "the worker failed" not in said.getvalue(), said.getvalue()  # An exception of ours, inside a worker.
    return code


def run_one(name, seed, folder):
    data, arguments = TARGETS[name]
    return exit_code(arguments, mutate(data, random.Random(f"{name}{seed}")), folder)


def run_inner_parsers(seed):
    """These see only what LLVM printed or a container let through, so they are also fuzzed directly."""
    rng = random.Random(seed)
    with contextlib.suppress(InputError):
        scanner.scan(mutate((HIP / "main.host.ll").read_bytes(), rng).decode("latin-1"), "fuzz")
    bitcode = mutate((GRID / "grid.22.full.bc").read_bytes(), rng)
    blanked = bitstream.without(bitstream.find_bodies(bitcode), bitcode)
    return len(blanked) == len(bitcode)


def _main(first, count):
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first, first + count):
            for name in (*TARGETS, None):
                try:
                    assert run_one(name, seed, scratch) in range(4) if name else run_inner_parsers(seed)
                except Exception as error:
                    failures += 1
                    print(name, seed, repr(error)[:300], flush=True)
    print(f"{count * (len(TARGETS) + 1)} inputs, {failures} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(_main(int(sys.argv[1]), int(sys.argv[2])))

"""The three laws of a gate, on builds that are composed at random.

    python -m tests.support.laws FIRST_SEED COUNT

Each law takes a seed and a folder of parts, works in the working directory, and raises AssertionError if it is broken.
"""

import contextlib
import gzip
import io
import json
import lzma
import os
import random
import shutil
import stat
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import zstandard

from internalize.cli.main import main as internalize

from . import cases, container_images, samples

RECIPE = r"""
cat > unit.hip <<'END'
#include "gpu.h"
#if !(defined(GUARDED) && defined(__gfx1100__))
__device__ int TABLE[4];
#endif
extern "C" __global__ void KERNEL(int *p) { *p = 1; }
END
ARCHS="--offload-arch=gfx90a --offload-arch=gfx1100"
unit() {
  o=$1 n=$2 && shift 2
  clang++ -x hip -O2 -w -nogpuinc -nogpulib -fPIC -I"$FIXTURES/common" \
    -DKERNEL=run_$n -DTABLE=table_$n "$@" -c unit.hip -o $o
}
for n in a b; do unit $n.o $n $ARCHS && clang++ -shared $n.o -o libsound_$n.so; done
unit broken.o c $ARCHS -DGUARDED && clang++ -shared broken.o -o libbroken.so
unit same_names.o a $ARCHS -fgpu-rdc -DGUARDED && llvm-ar rc libsame_names.a same_names.o
unit rdc.o d $ARCHS -fgpu-rdc -cuid=one
clang++ -fgpu-rdc --hip-link -no-hip-rt -nogpulib $ARCHS -shared rdc.o -o libsound_d.so
unit edited.o d $ARCHS -fgpu-rdc -cuid=one -DGUARDED
unit module.hsaco e --offload-arch=gfx90a --offload-device-only --no-gpu-bundle-output
echo 'int one(void) { return 1; }' | clang -m32 -x c -c - -o small.o
head -c 3000 libbroken.so > libcut.so
"""
SOUND = {"libsound_a.so": "table_a", "libsound_b.so": "table_b", "libsound_d.so": "table_d"}
HARMLESS = {
    "README": b"About this build.\n",
    "scanner.ll": b"%{\n#include <cstdio>\n%}\n%%\n",
    "convert.py": b'source_filename = "input.dat"\n',
    "run.sh": b"#!/bin/sh\nexec ./app\n",
    "table.bin": bytes(range(256)),
}
BAD = ["libbroken.so", "broken.o", "same_names.o", "libsame_names.a", "edited.o", "module.hsaco", "libcut.so"]
CLOSED = {
    "data.7z": b"7z\xbc\xaf\x27\x1c" + bytes(40),
    "image": b"hsqs" + bytes(92),
    "install.sh": b"#!/bin/sh\nexit\n" + gzip.compress(b"payload", mtime=0),
    "lost.tar.gz": b"",
    "page.zip": b"<html>404</html>",
}
FOLDERS = ["lib", "lib64", "tester", "tests", "build", "a b", "café", "x[1]", ".hidden", "old.so.d"]
PATTERNS = ["tests", "test*.so", "*.[ao]", "build/*.so", "lib/*", "*/tests/*", "libsound_b*", "*.d", "tester"]


def build_parts(folder):
    with contextlib.chdir(folder):
        cases.sh(RECIPE)
    for name, data in (HARMLESS | CLOSED).items():
        (folder / name).write_bytes(data)
    return folder


def _entries(folder):
    return sorted((str(path.relative_to(folder)), path) for path in Path(folder).rglob("*"))


def as_tar(folder):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, path in _entries(folder):
            archive.add(path, name, recursive=False)
    return out.getvalue()


def as_zip(folder):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, path in _entries(folder):
            if path.is_symlink():
                (info := zipfile.ZipInfo(name)).external_attr = (stat.S_IFLNK | 0o777) << 16
                archive.writestr(info, os.readlink(path))
            else:
                archive.write(path, name)
    return out.getvalue()


def as_rpm(folder):
    """With empty headers. tests/containers/test_packages.py has one from rpmbuild."""
    cpio = b""
    for inode, (name, path) in enumerate([*_entries(folder), ("TRAILER!!!", Path(folder))]):
        status, raw = path.lstat(), os.fsencode(name if "!" in name else f"./{name}") + b"\0"
        data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes() if path.is_file() else b""
        fields = (inode, status.st_mode, 0, 0, 1, int(status.st_mtime), len(data), 0, 0, 0, 0, len(raw), 0)
        for piece in (b"070701" + b"".join(b"%08x" % field for field in fields) + raw, data):
            cpio += piece + bytes(-len(piece) % 4)
    return b"\xed\xab\xee\xdb".ljust(96, b"\0") + b"\x8e\xad\xe8\x01".ljust(16, b"\0") * 2 + gzip.compress(cpio, 1)


PACKAGES = {
    "whl": as_zip,
    "pyz": lambda folder: b"#!/usr/bin/python3\n" + as_zip(folder),
    "tar": as_tar,
    "tar.gz": lambda folder: gzip.compress(as_tar(folder), 1),
    "tar.xz": lambda folder: lzma.compress(as_tar(folder), preset=0),
    "tar.zst": lambda folder: b"\x50\x2a\x4d\x18\x04" + bytes(7) + zstandard.compress(as_tar(folder)),
    "rpm": as_rpm,
    "docker.tar": lambda folder: container_images.docker_save([as_tar(folder), container_images.layer([])]),
    "oci.tar": lambda folder: samples.tarred(container_images.oci_files({"amd64": [as_tar(folder)]})),
}


def check(*words):
    with contextlib.redirect_stdout(out := io.TextIOWrapper(io.BytesIO())), contextlib.redirect_stderr(io.StringIO()):
        code = internalize(["check", "--format=json", "-j1", *map(str, words)])
    return code, json.loads(out.buffer.getvalue() or "{}")


def place(rng, parts, name, top):
    """Puts a part somewhere under `top`. All have one age, unless it is meant to be stale."""
    path = Path(top, *rng.sample(FOLDERS, rng.randint(0, 2)), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(parts / name, path)
    os.utime(path, (0, 1.7e9 + (rng.choice([0, 3600]) if name == "edited.o" else 0)))
    return path


def compose(rng, parts, top, bad=()):
    names = [
        *rng.sample(sorted(SOUND), rng.randint(1, 3)),
        *rng.sample([*HARMLESS, "small.o"], rng.randint(0, 3)),
        *bad,
    ]
    paths = [place(rng, parts, name, top) for name in names]
    for number in range(rng.randint(0, 2)):
        target = rng.choice(paths)
        link = Path(top, f"link{number}{'.json' if target.name in HARMLESS else rng.choice(['.so', '.json'])}")
        if rng.random() < 0.3:
            link.hardlink_to(target)
        else:
            link.symlink_to(target.relative_to(top) if link.suffix == ".so" else "nowhere.json")
    return names


def company(seed, parts):
    """A file that fails or is unchecked alone stays so beside sound files, which pass without it."""
    rng = random.Random(seed)
    names = compose(rng, parts, "top")
    options = rng.choice([[], ["--strict"], ["--need", SOUND[names[0]]]])
    assert check("top", *options)[0] == 0
    bad = place(rng, parts, rng.choice([*BAD, *CLOSED]), "alone")
    if rng.random() < 0.4:
        kind = rng.choice(sorted(PACKAGES))
        (bad := Path(f"more.{kind}")).write_bytes(PACKAGES[kind]("alone"))
    alone = check(bad)[0]
    shutil.copy2(bad, rng.choice([path for path in Path("top").rglob("") if not path.is_symlink()]))
    assert alone in (1, 3)
    assert check("top", *options)[0] in (alone, 1)


def wrapping(seed, parts):
    """A folder, a package of it, and the folder under another parent get the same verdict."""
    rng = random.Random(seed)
    compose(rng, parts, "top", rng.sample([*BAD[:4], *BAD[5:], *CLOSED], rng.randint(0, 1)))
    options = [f"--exclude={pattern}" for pattern in rng.sample(PATTERNS, rng.randint(0, 2))]

    def verdict(path):
        code, report = check(path, *options)
        return code, {(finding["rule"], finding["symbol"], finding["arch"]) for finding in report["findings"]}

    kind, outer = rng.choices(sorted(PACKAGES), k=2)
    Path("nest").mkdir()
    (package := Path(f"nest/testkit.{kind}")).write_bytes(PACKAGES[kind]("top"))
    if rng.random() < 0.3:
        (package := Path(f"testing.{outer}")).write_bytes(PACKAGES[outer]("nest"))
    expected = verdict("top")
    assert verdict(package) == expected
    (parent := Path(*rng.sample(FOLDERS, 2))).mkdir(parents=True)
    moved = Path("top").rename(parent / "top")
    assert verdict(rng.choice([moved, moved.absolute()])) == expected


def options(seed, parts):
    """An option or setting takes effect, or is refused, or is reported as unused."""
    rng = random.Random(seed)
    compose(rng, parts, "top", rng.sample(BAD[:2], rng.randint(0, 1)))
    key, values = rng.choice(
        [
            ("exclude", [*PATTERNS, "nothing*"]),
            ("require-arch", ["gfx942", "MI300X", "gfx1030"]),
            ("arch", ["gfx90a", "gfx942"]),
            ("need", ["absent", "table_c@libsound*"]),
            ("ignore", ["table_c", "nothing*"]),
            ("runtime", ["rocm-6.1"]),
            ("baseline", ["absent.json"]),
            ("machine", ["absent.txt"]),
        ]
    )
    value = rng.choice([*values, *values, "", " "])
    without = check("top")
    if table := rng.choice(["", "", "tool.internalize", "internalize", "tools.internalize", "tool.Internalize"]):
        Path("pyproject.toml").write_text(f'[{table}]\n{key} = "{value}"\n')
    assert check("top", *([] if table else [f"--{key}", value])) != without


LAWS = (company, wrapping, options)


def holds(law, seed, parts):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path(".git").mkdir()  # The search for settings ends here.
        law(seed, parts)


def main(first, count):
    broken = dict.fromkeys(LAWS, 0)
    with tempfile.TemporaryDirectory() as folder:
        parts = build_parts(Path(folder))
        for seed in range(first, first + count):
            for law in LAWS:
                try:
                    holds(law, seed, parts)
                except (AssertionError, SystemExit):
                    broken[law] += 1
                    print(f"{law.__name__} is broken by seed {seed}", flush=True)
    print(f"of {count:,} seeds,", ", ".join(f"{number:,} break {law.__name__}" for law, number in broken.items()))
    return any(broken.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

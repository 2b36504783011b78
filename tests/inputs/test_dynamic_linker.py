"""Libraries are found as ld.so finds them. The real one is the judge."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from internalize.inputs.load import Job, load
from internalize.options import Options
from tests.support import cases, tools
from tests.support.container_images import Symlink, docker_save, layer, write

FOLDERS = ["a", "b", "c", "a/lib/x86_64-linux-gnu", "b/glibc-hwcaps/x86-64-v2"]
PATHS = ["$ORIGIN", "${ORIGIN}/../b", "$ORIGIN/../c", "TOP/a", "TOP/a/$LIB", "TOP/view", "b", ""]


def build(rng, top):
    """A program that needs libfirst.so, which needs libsecond.so. There are several copies of each."""

    def link(output, *options):
        path = ":".join(rng.sample(PATHS, rng.randint(1, 3))).replace("TOP", str(top))
        tags = rng.choice(["--enable-new-dtags", "--disable-new-dtags"])
        rpath = [f"-Wl,{tags},-rpath,{path}"] if rng.random() < 0.8 else []
        (top / output).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-Wl,--no-as-needed", "main.o", *rpath, *options, "-o", top / output], check=True)

    second, first = ([f"{folder}/lib{name}.so" for folder in rng.sample(FOLDERS, 3)] for name in ("second", "first"))
    for output in second:
        link(output, "-shared", "-Wl,-soname,libsecond.so")
    for output in first:
        link(output, "-shared", "-Wl,-soname,libfirst.so", top / second[0])
    link("a/app", top / first[0], f"-Wl,-rpath-link,{(top / second[0]).parent}")
    (top / "view").mkdir()
    (top / "view/libfirst.so").symlink_to(top / first[1])
    (top / "view/app").symlink_to("../a/app")
    return rng.choice(":;").join(rng.sample(PATHS, rng.randint(0, 2))).replace("TOP", str(top))


@tools.needs(shutil.which("cc"), "/etc/debian_version")
@pytest.mark.parametrize("seed", range(40))
def test_the_same_files_as_ld_so(monkeypatch, tmp_path, seed):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["cc", "-fPIC", "-xc", "-c", "-", "-o", "main.o"], input=b"int main(void) { return 0; }", check=True)
    path = build(random.Random(seed), tmp_path)
    said = subprocess.run(
        ["view/app"], env={"LD_TRACE_LOADED_OBJECTS": "1", "LD_LIBRARY_PATH": path}, capture_output=True
    )
    real = re.findall(r"(\S*lib(?:first|second)\.so) \(0x", said.stdout.decode())
    contents = load(["view/app"], Options(), lambda _: None, Job(library_paths=[path]))
    searches = (search for search in contents.linker.searches(contents.hosts[0]) if not search.is_for_runtime)
    found = [library.host.place.input.file for search in searches for library in search.found]
    assert list(map(os.path.realpath, found)) == list(map(os.path.realpath, real))


@pytest.fixture
def solver(cli):
    """The program, and its library for two GPUs."""
    Path("unit.hip").write_text('#include "gpu.h"\n__global__ void step(int *p) { *p = 1; }\n')
    cases.sh("""
        for gpu in gfx908 gfx90a; do
          clang++ -w -nogpuinc -nogpulib -no-hip-rt -fPIC -shared -I"$FIXTURES/common" --offload-arch=$gpu unit.hip \
            -Wl,-soname,libsolver.so -o $gpu.so
        done
        echo 'int main(void) { return 0; }' > main.c
        clang main.c -Wl,--no-as-needed,--allow-shlib-undefined gfx90a.so -o app
    """)
    Path("node.txt").write_text("gfx90a\n")
    return (Path(name).read_bytes() for name in ("app", "gfx908.so", "gfx90a.so"))


@tools.needs_llvm()
def test_a_sound_copy_later_on_the_path_is_the_first_fix(cli, solver):
    app, stale, good = solver
    files = {"bin/app": app, "old/libsolver.so": stale, "new/libsolver.so": good}
    files |= {"etc/ld.so.conf": b"include ld.so.conf.d/*.conf\n", "etc/ld.so.conf.d/a.conf": b"/linked # ours\n"}
    Path("job.tar").write_bytes(
        docker_save([layer([*files.items(), ("linked", Symlink("/new"))])], ["LD_LIBRARY_PATH=/old"])
    )
    [finding] = cli("check job.tar --machine node.txt").json["findings"]
    assert finding["fix"].startswith("load job.tar > new/libsolver.so")

    (write(Path("root"), files) / "linked").symlink_to("/new")
    command = "check root/bin/app --root root --with-libraries --machine node.txt"
    assert cli(command).code == 0
    assert cli(command, "-L/old").json["findings"][0]["fix"].startswith("load root/new/libsolver.so")

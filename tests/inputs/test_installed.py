"""Environments: who owns a file, what is never run, and the libraries that are judged as a whole."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import cases, samples, tools
from tests.support.container_images import docker_save, layer, write
from tests.support.paths import GRID, HIP

SITE, APP = "lib/python3.12/site-packages", (HIP / "app").read_bytes()
UNCHECKED = (GRID / "library.full.bc").read_bytes()[:100]
RECORD = b'"fast_solve/a,b.so",sha256=x,1\nfast_solve/lib.bc,,\n../../libc2.so,,\n'
PIP = {
    f"{SITE}/fast_solve-1.2.dist-info/METADATA": b"Metadata-Version: 2.1\nName: fast-solve\nVersion: 1.2\n",
    f"{SITE}/fast_solve-1.2.dist-info/RECORD": RECORD,
}
CONDA = {
    "conda-meta/fast-solve-1.2-0.json": json.dumps(
        {"name": "fast-solve", "version": "1.2", "files": ["lib/a.so"]}
    ).encode()
}
DPKG = {
    "var/lib/dpkg/status": b"Package: other\nVersion: 3\n\nPackage: fast-solve\nArchitecture: amd64\nVersion: 1.2\n",
    "var/lib/dpkg/info/fast-solve:amd64.list": b"/.\n/usr\n/usr/lib/a.so\n",
}


@pytest.mark.parametrize("is_image", [False, True])
@pytest.mark.parametrize(
    ("metadata", "path"),
    [(PIP, f"{SITE}/fast_solve/a,b.so"), (PIP, "lib/libc2.so"), (CONDA, "lib/a.so"), (DPKG, "usr/lib/a.so")],
)
def test_the_owner_is_named_and_another_build_comes_first(cli, metadata, path, is_image):
    files = metadata | {path: APP, "opt/mine.so": (HIP / "libtwo.22.so").read_bytes()}
    Path("env.tar").write_bytes(docker_save([layer(files.items())]))
    report = cli("runs-on --require-arch gfx942", "env.tar" if is_image else write("env", files)).json
    owners = {finding["program"].endswith(path): finding for finding in report["findings"]}
    assert (owners[True]["package"], owners[False]["package"]) == ({"name": "fast-solve", "version": "1.2"}, None)
    assert owners[True]["fix"] == "install a build of fast-solve for gfx942, or build with --offload-arch=gfx942"
    assert owners[True]["package"] in [row["package"] for row in report["gpus"]]


def test_only_a_search_of_the_environment_leaves_installed_link_inputs_out(cli):
    write("env", PIP | {f"{SITE}/fast_solve/a,b.so": APP, f"{SITE}/fast_solve/lib.bc": UNCHECKED})
    inputs = ("env", f"env/{SITE}", f"env/{SITE}/fast_solve", f"env/{SITE}/fast_solve/lib.bc")
    assert [cli("check", path).code for path in inputs] == [0, 0, 3, 3]
    Path("env/mine.bc").write_bytes(UNCHECKED)
    assert cli("check env").code == 3


def test_a_wheel_is_not_installed(cli):
    files = {name.removeprefix(f"{SITE}/"): data for name, data in PIP.items()}
    Path("a.whl").write_bytes(samples.zipped(files | {"fast_solve/a,b.so": APP, "fast_solve/lib.bc": UNCHECKED}))
    assert cli("check a.whl").code == 3


@tools.needs(shutil.which("nvcc"))
def test_only_a_listed_library_may_have_fat_binaries_that_a_gpu_never_uses(cli):
    cases.sh("""
        for sm in 80 90; do
          echo "__global__ void gemm_$sm(int *p) { *p = 1; }" > $sm.cu
          nvcc -gencode arch=compute_$sm,code=sm_$sm -Xcompiler -fPIC -c $sm.cu
        done
        echo 'extern "C" void cublasGetProperty() {}' > api.cpp && c++ -fPIC -c api.cpp
        link() { output=$1 soname=$2 && shift 2 && nvcc -shared 80.o 90.o "$@" -Xlinker -soname=$soname -o $output; }
        link listed.so libcublas-0123abcd.so.13 api.o
        link named.so libcublas.so.13
        link static.so libmine.so api.o
    """)

    def codes(gpu):
        return [cli(f"check {name}.so --require-arch {gpu}").code for name in ("listed", "named", "static")]

    assert (codes("sm_90"), codes("sm_75")) == ([0, 1, 1], [1, 1, 1])

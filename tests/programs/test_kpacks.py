"""A library that ROCm's own splitter has taken the device code out of."""

import shutil
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.paths import FIXTURES, expected

KPACK = FIXTURES / "kpack"
NEEDS = set(expected("hip-basic")["needs"]["libtwo.22.so"])
LIBRARY = {"rocm/lib/libtwo.so": (KPACK / "libtwo.so").read_bytes()}
ARCHIVES = {f"rocm/.kpack/{path.name}": path.read_bytes() for path in sorted(KPACK.glob("*.kpack"))}


def install(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


@pytest.mark.parametrize("inputs", ["rocm", "rocm/lib/libtwo.so", "link.so", "all.whl", "device.whl host.whl"])
def test_the_library_is_followed_to_its_archives(cli, inputs):
    install(LIBRARY | ARCHIVES)
    Path("link.so").symlink_to("rocm/lib/libtwo.so")
    wheels = {"all": LIBRARY | ARCHIVES, "host": LIBRARY, "device": ARCHIVES}
    install({f"{n}.whl": samples.zipped(f) for n, f in wheels.items()})
    run = cli(f"check --strict {inputs} --require-arch gfx90a,gfx1100")
    assert (run.code, run.needs(), len(run.json["images"])) == (0, NEEDS, 4)


def test_what_is_missing_is_named(cli):
    install(LIBRARY)
    shutil.copytree(KPACK, "elsewhere", ignore=shutil.ignore_patterns("*.so"))
    for inputs in ("rocm", "rocm elsewhere"):
        run = cli(f"check {inputs}")
        assert (run.code, "../.kpack/two_@GFXARCH@.kpack" in run.err, run.rules) == (3, True, set())


def test_a_gpu_whose_archive_is_not_installed(cli):
    install(LIBRARY | {name: data for name, data in ARCHIVES.items() if "gfx90a" in name})
    assert cli("check rocm/lib/libtwo.so --require-arch gfx1100").rules == {("missing-arch", "gfx1100")}


def test_a_renamed_kernel_is_caught(cli):
    install(ARCHIVES | {name: data.replace(b"never_launched", b"never_launcheD") for name, data in LIBRARY.items()})
    run = cli("check rocm/lib/libtwo.so")
    assert (run.code, run.lost) == (1, {"never_launcheD"})


def test_archives_alone_or_damaged_are_not_clean(cli):
    install(ARCHIVES)
    assert cli("check rocm").code == 3
    install(LIBRARY | {name: data[:-40] for name, data in list(ARCHIVES.items())[:1]})
    assert cli("check rocm/lib/libtwo.so").code == 3


def test_an_archive_under_another_gpus_name_is_not_found(cli):
    install(LIBRARY | {"rocm/.kpack/two_gfx1100.kpack": ARCHIVES["rocm/.kpack/two_gfx90a.kpack"]})
    assert cli("check rocm --require-arch gfx90a").code == 3
    install({"rocm/.kpack/two_gfx11-generic.kpack": ARCHIVES["rocm/.kpack/two_gfx1100.kpack"]})
    assert cli("check rocm --require-arch gfx90a,gfx1100").rules == {("missing-arch", "gfx90a")}


def test_the_variable_that_names_archives(cli, monkeypatch):
    install(LIBRARY | ARCHIVES)
    monkeypatch.setenv("ROCM_KPACK_PATH", str(KPACK / "two_gfx90a.kpack"))
    assert cli("check rocm/lib/libtwo.so --require-arch gfx90a,gfx1100").rules == {("missing-arch", "gfx1100")}


def test_one_image_of_a_kpack_goes_to_every_gpu(cli):
    install(LIBRARY | ARCHIVES | {"node": b"gfx90a\ngfx1100\n"})
    assert cli("check rocm --machine node").rules == {("missing-arch", "gfx1100")}

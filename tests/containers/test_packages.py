"""Wheels, tar files, conda packages and debs."""

import json
import shutil
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.generator import HEADER
from tests.support.paths import HIP, expected

HEALTHY, BROKEN = (HIP / "libtwo.22.so").read_bytes(), (HIP / "broken").read_bytes()


def conda(files):
    info = samples.tarred({"info/index.json": b"{}"}, "zstd")
    return samples.zipped(
        {"metadata.json": b"{}", "pkg-a.tar.zst": samples.tarred(files, "zstd"), "info-a.tar.zst": info}
    )


PACKERS = {
    "a.whl": samples.zipped,
    "a.conda": conda,
    "a.deb": lambda files: samples.archive({"debian-binary": b"2.0\n", "data.tar.xz": samples.tarred(files, "xz")}),
    **{
        f"a.tar.{method}".rstrip("."): lambda f, m=method: samples.tarred(f, m)
        for method in ("", "gz", "bz2", "xz", "zstd")
    },
}


@pytest.mark.parametrize("name", PACKERS)
def test_a_package_gets_the_verdict_of_its_members_and_names_them(cli, name):
    Path(name).write_bytes(PACKERS[name]({"lib/libtwo.so": HEALTHY, "README": b"text"}))
    run = cli("check --strict", name)
    assert (run.code, run.needs()) == (0, set(expected("hip-basic")["needs"]["libtwo.22.so"]))
    Path(name).write_bytes(PACKERS[name]({"lib/libtwo.so": HEALTHY, "bin/app": BROKEN}))
    run = cli("check", name)
    assert (run.code, run.lost) == (1, set(expected("hip-basic")["lost"]["broken.gfx1100"]))
    assert all(f["origin"].startswith(name) and " > bin/app > " in f["origin"] for f in run.json["findings"])
    assert cli("check --exclude */app", name).code == 0


@pytest.mark.parametrize("name", PACKERS)
def test_a_truncated_package_is_not_clean(cli, name):
    whole = PACKERS[name]({"lib/libtwo.so": HEALTHY, "bin/app": BROKEN})
    used = len(whole.rstrip(b"\0\n"))
    for size in (used // 7, used // 2, used * 3 // 4, used - 9):
        Path(name).write_bytes(whole[:size])
        run = cli("check", name)
        assert (run.code, name in run.err, "truncated" in run.err) == (3, True, True), size


@tools.needs(shutil.which("dpkg-deb"))
def test_a_deb_that_dpkg_made(cli):
    Path("p/DEBIAN").mkdir(parents=True)
    Path("p/DEBIAN/control").write_text("Package: a\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n")
    Path("p/app").write_bytes(BROKEN)
    subprocess.run(["dpkg-deb", "--build", "p", "a.deb"], check=True, capture_output=True)
    assert cli("check a.deb").lost == set(expected("hip-basic")["lost"]["broken.gfx1100"])


def test_a_baseline_names_the_member_and_survives_a_new_version(cli):
    Path("a-1.0.whl").write_bytes(samples.zipped({"bin/app": BROKEN}))
    assert cli.text("check a-1.0.whl --write-baseline known.json").code == 0
    assert all("bin/app" in json.dumps(entry) for entry in json.loads(Path("known.json").read_text())["accepted"])
    Path("a-1.1.whl").write_bytes(samples.zipped({"bin/app": BROKEN}))
    assert cli("check a-1.1.whl --baseline known.json").code == 0
    Path("a-1.2.whl").write_bytes(samples.zipped({"bin/app": BROKEN, "bin/other": BROKEN}))
    run = cli("check a-1.2.whl --baseline known.json")
    assert (run.code, {f["origin"].split(" > ")[1] for f in run.json["findings"]}) == (1, {"bin/other"})
    shutil.unpack_archive("a-1.1.whl", "site", "zip")
    assert cli("check site --baseline known.json").code == 0


@pytest.mark.parametrize("name", ["a.whl", "a.tar"])
def test_a_member_that_leads_out_of_the_package(tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_bytes(PACKERS[name]({"../x": HEALTHY}))
    done = samples.under_a_memory_cap("images", name, "--extract", "out", cwd=tmp_path / "in")
    assert (done.returncode, "../x: this member's name leads out of the package" in done.stderr) == (3, True)
    assert sorted(path.name for path in (*tmp_path.iterdir(), *(tmp_path / "in").iterdir())) == [name, "in", "out"]


def test_a_zip_bomb(tmp_path):
    archive = zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("lib.so", "w") as member:
        for _ in range(700):
            member.write(bytes(1 << 20))
    done = samples.under_a_memory_cap("check", tmp_path / "a.whl")
    assert (done.returncode, "more than 100 times its size" in done.stderr) == (3, True)


def test_a_large_member_goes_through_a_file_and_not_through_memory(cli):
    Path("a.whl").write_bytes(samples.zipped({"lib.so": HEALTHY + bytes(100 << 20)}))
    tracemalloc.start()
    try:
        assert cli("check a.whl --jobs 1").code == 0
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_a_device_library_that_ships_beside_finished_code(cli):
    library = f"{HEADER}define void @helper() {{\n  ret void\n}}\n".encode()
    Path("a.whl").write_bytes(samples.zipped({"libtwo.so": HEALTHY, "helper.ll": library}))
    run = cli("check a.whl")
    assert (run.code, run.json["inputs"][-1]["outcome"]) == (3, "unchecked")
    Path("a.whl").write_bytes(samples.zipped({"libtwo.so": HEALTHY, "k.ll": (HEADER + samples.KERNEL).encode()}))
    assert "k" in cli("check a.whl").needs()

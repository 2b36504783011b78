"""Containers, nested freely, against LLVM's own packers and extractors."""

import os
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from tests.support import samples, tools
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_LOST, HIP, expected
from tests.support.samples import GFX90A

CODE = (HIP / "main.gfx90a.co").read_bytes()
BITCODE = (GRID / "grid.22.full.bc").read_bytes()
TARGET = {"triple": b"amdgcn-amd-amdhsa", "arch": b"gfx90a"}


def extracted(cli, *inputs):
    run = cli("images --extract out", *inputs)
    assert run.code == 0
    return [Path(image["extracted"]).read_bytes() for image in run.json["images"]]


WRAPPERS = {
    "bundle": lambda data: samples.bundle({"host-x86_64-unknown-linux-gnu-": b"", GFX90A: data}),
    "archive": lambda data: samples.archive({"notes.txt": b"hello", "member.o": data}),
    "offload": lambda data: samples.offload_binary_v2([(None, {"note": b"\0\1"}), (data, TARGET)]),
    **{
        f"ccob{version}{method}": lambda data, v=version, m=method: samples.ccob(data, v, m)
        for version in (1, 2, 3)
        for method in ("zlib", "zstd")
    },
}


@given(st.lists(st.sampled_from(sorted(WRAPPERS)), max_size=6), st.sampled_from([CODE, BITCODE]))
@settings(max_examples=80)
def test_containers_nest_freely(tmp_path_factory, layers, image):
    folder = tmp_path_factory.mktemp("nested")
    data = image
    for layer in layers:
        data = WRAPPERS[layer](data)
    (folder / "input").write_bytes(data)
    report = internalize.images([folder / "input"], extract=folder / "out")
    assert not report.problems
    assert [Path(found.extracted).read_bytes() for found in report.images] == [image]
    assert report.images[0].origin.count(" > ") == len(layers)


@tools.needs_llvm()
@pytest.mark.parametrize("name", [name for name in WRAPPERS if name.startswith("ccob")])
def test_llvm_reads_our_compressed_samples(cli, name):
    Path("packed").write_bytes(WRAPPERS[name](WRAPPERS["bundle"](CODE)))
    tools.run(
        "clang-offload-bundler", "--type=o", "--unbundle", "--input=packed", f"--targets={GFX90A}", "--output=real"
    )
    assert extracted(cli, "packed") == [Path("real").read_bytes()] == [CODE]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_several_bundles_in_a_row(cli, version):
    packed = samples.ccob(samples.bundle({GFX90A: CODE + b"CCOB"}), version)
    Path("section").write_bytes(packed + bytes(100) + samples.bundle({GFX90A: CODE}) + packed)
    assert extracted(cli, "section") == [CODE + b"CCOB", CODE, CODE + b"CCOB"]


def test_a_damaged_image_is_named_and_the_others_are_checked(cli):
    wrong_hash = bytearray(samples.ccob(samples.bundle({GFX90A: CODE})))
    wrong_hash[24] ^= 1
    Path("section").write_bytes(wrong_hash + samples.bundle({GFX90A: CODE, f"{GFX90A}:xnack+": CODE[:300]}))
    run = cli("check section --need counter")
    assert (run.code, len(run.json["images"])) == (3, 1)
    assert [problem["origin"].split(" > ")[1] for problem in run.json["problems"]] == ["#1", "#2"]
    assert "hash" in run.err
    assert cli("check section --need absent").code == 1


def test_nvidia_fatbins(cli):
    speed, size, lto = (FIXTURES / f"cuda-basic/{name}.fatbin" for name in ("speed", "size", "lto"))
    assert extracted(cli, speed) == extracted(cli, size)  # LZ4 and zstd
    assert {(i["format"], i["arch"]) for i in cli("images", size).json["images"]} >= {("cubin", "sm_90a")}
    run = cli("check --need _Z4stepPi", lto)
    assert (run.code, run.needs(), run.lost) == (3, {"_Z4stepPi"}, set())
    assert "internalize[nvidia]" in run.err


@tools.needs_llvm()
@pytest.mark.parametrize("name", ["app", "main.22.new.z.o", "rdc-main.22.old.o", "binary.bundle", "text.bundle"])
def test_images_are_those_of_the_bundler(cli, name):
    source, kind = HIP / name, {"binary.bundle": "bc", "text.bundle": "ll"}.get(name, "o")
    if name in ("app", "main.22.new.z.o"):
        tools.run("llvm-objcopy", "-O", "binary", "-j", ".hip_fatbin", source, source := "section")
    bundler = ["clang-offload-bundler", f"--type={kind}", f"--input={source}"]
    real = set()
    for target in tools.run(*bundler, "--list").stdout.split():
        if not target.startswith("host"):
            tools.run(*bundler, "--unbundle", f"--targets={target}", "--output=real")
            real.add(Path("real").read_bytes())
    assert set(extracted(cli, HIP / name)) == real


@tools.needs_llvm()
@pytest.mark.parametrize("name", ["grid.19.o", "grid.22.o", "app-flag"])
def test_images_are_those_of_llvm_offload_binary(cli, name):
    tools.run("llvm-offload-binary", GRID / name, "--image=file=real,arch=gfx90a")
    assert extracted(cli, GRID / name) == [Path("real").read_bytes()]


@tools.needs_llvm()
@pytest.mark.parametrize("options", ["--format=gnu", "--format=bsd", "--format=darwin", "--thin"])
def test_archives(cli, options):
    os.mkdir("sub")
    members = [shutil.copy(GRID / "grid.22.o", "sub/a rather long member name.o"), shutil.copy(DEVRT, "rt.bc")]
    tools.run("llvm-ar", options, "rcs", "sub/lib.a", *members)
    run = cli("check sub/lib.a")
    assert run.rules == {("internalized", name) for name in GRID_LOST}
    assert "a rather long member name.o" in run.json["images"][0]["origin"]


@tools.needs_llvm()
def test_an_archive_cut_between_members_is_not_clean(cli):
    tools.run("llvm-ar", "rcs", "lib.a", HIP / "main.22.old.o", DEVRT)
    whole = Path("lib.a").read_bytes()
    Path("lib.a").write_bytes(whole[: whole.rindex(DEVRT.read_bytes()) - 60])
    assert cli("check lib.a").code == 3


@tools.needs_llvm()
def test_forms_of_bitcode(cli):
    grid = GRID / "grid.22.full.bc"
    tools.run("llvm-cat", "-b", grid, DEVRT, "-o", "binary")
    tools.run("llvm-cat", grid, DEVRT, "-o", "shared-strings")
    Path("cat").write_bytes(BITCODE + DEVRT.read_bytes() + bytes(3))
    wrapper = struct.pack("<5I", 0x0B17C0DE, 0, 20, len(BITCODE), 0)
    Path("wrapped").write_bytes(wrapper + BITCODE + bytes(12) + DEVRT.read_bytes())
    tools.run("clang", "-c", "-x", "c", "/dev/null", "-o", "empty.o")
    for section in (".llvmbc", ".llvm.lto"):
        tools.run("llvm-objcopy", f"--add-section={section}=cat", "empty.o", f"with{section}")
    for name in ("binary", "shared-strings", "cat", "wrapped", "with.llvmbc", "with.llvm.lto"):
        assert cli("check", name).rules == {("internalized", symbol) for symbol in GRID_LOST}, name


@tools.needs_llvm()
@pytest.mark.parametrize("flags", ["-S -emit-llvm", "-c -flto", "-c -flto -ffat-lto-objects"])
def test_device_code_embedded_in_host_ir(cli, flags):
    openmp = ["-fopenmp", "-fopenmp-version=51", "--offload-arch=gfx90a", *tools.BARE, "-O2"]
    tools.run(
        "clang",
        *openmp,
        *(["-Xarch_host"] if "embed" in flags else []),
        *flags.split()[::-1],
        GRID / "grid.c",
        "-o",
        "host",
    )
    run = cli("check host", DEVRT)
    assert (len(run.json["images"]), len(run.needs("host")), len(run.json["findings"])) == (1, 13, 6)


def test_a_directory_is_searched(cli):
    os.makedirs("build/lib")
    shutil.copy(HIP / "broken", "build/lib/anything")
    os.symlink("anything", "build/lib/link")
    os.symlink("..", "build/lib/loop")
    os.mkfifo("build/pipe")
    shutil.copy(HIP / "main.hip", "build")
    shutil.copy("/bin/sh", "build")
    run = cli("check build")
    assert (run.code, len(run.json["images"]), run.json["problems"]) == (1, 2, [])
    Path("build/emptied.bc").touch()
    assert "emptied.bc: it is empty" in cli("check build").err


def test_extraction_stays_inside_its_folder(cli, tmp_path):
    Path("evil").write_bytes(samples.bundle({"hip-amdgcn-amd-amdhsa--../../../escaped": CODE}))
    [path] = (Path(image["extracted"]) for image in cli("images evil --extract a/b").json["images"])
    assert path.parent == Path("a/b")
    path.unlink()
    path.symlink_to(tmp_path / "victim")
    cli("images evil --extract a/b")
    assert not (tmp_path / "victim").exists()
    assert path.read_bytes() == CODE


@pytest.mark.parametrize("name", ["libamdgcn.so", "amdgcn.o", "libnvptx64.so"])
def test_sycl_embedded_ir_beside_the_native_image(cli, name):
    truth = expected("sycl")
    run = cli.cd("sycl")("check", name)
    lost = truth["lost"]["amdgcn.flag"] if "amdgcn" in name else []
    assert [image["basis"] for image in run.json["images"]] == ["simulated", "observed"]
    for image in run.json["images"]:
        assert {n["symbol"]: n["resolvable"] for n in image["needs"]} == {
            n: n not in lost for n in truth["needs"]["app"]
        }


@tools.needs_llvm()
def test_a_sycl_wrapper_that_is_still_ir(cli):
    shutil.copy(FIXTURES / "sycl/amdgcn.bc", "ir")
    macros = ["-DVERSION=1", '-DTARGET="amdgcn"', '-DNATIVE="ir"', '-DIR="ir"', "--embed-dir=."]
    tools.run("clang", "-std=c23", *macros, "-emit-llvm", "-c", FIXTURES / "sycl/wrapper.c", "-o", "wrapper.bc")
    assert cli("check wrapper.bc").lost == set(expected("sycl")["lost"]["amdgcn.flag"])


@pytest.mark.parametrize("padding", [b"\n", b"\r\n", bytes(3), b"\n" * 8])
def test_padding_after_bitcode(cli, padding):
    Path("padded").write_bytes(BITCODE + padding)
    run = cli("check --policy amdgpu-lto padded", DEVRT)
    assert (run.lost, run.json["problems"]) == (GRID_LOST, [])


def test_a_sycl_post_link_file_table(cli):
    os.mkdir("split")
    shutil.copy(FIXTURES / "sycl/amdgcn.bc", "split/a_0.bc")
    Path("split/a_0.sym").write_text("_ZTS4Glow\n")
    # The 64-bit length in bits, then the name, six bits at a time from the lowest.
    number = int.from_bytes(struct.pack("<Q", 13 * 8) + b"_ZL9host_only", "little")
    digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    value = "".join(digits[number >> shift & 63] for shift in range(0, 21 * 8, 6))
    properties = f"[SYCL/misc properties]\noptLevel=1|2\n[SYCL/program metadata]\nuid@global_id_mapping=2|{value}\n"
    Path("split/a_0.prop").write_text(properties)
    Path("split/a.table").write_text("[Symbols|Code|Properties]\na_0.sym|split/a_0.bc|a_0.prop\n")
    run = cli("check split/a.table")
    assert (run.needs("host"), run.lost) == ({"_ZTS4Glow", "_ZL9host_only"}, {"_ZL9host_only"})
    os.remove("split/a_0.sym")
    assert cli("check split/a.table").code == 3


def test_upstream_sycl_names_its_kernels_in_the_offload_binary(cli):
    table = struct.pack("<III", 1, 12, 6) + b"absent"
    Path("image").write_bytes(samples.offload_binary_v2([(CODE, {**TARGET, "symbols": table})]))
    assert cli("check image").rules == {("missing", "absent")}

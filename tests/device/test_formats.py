"""What each loader finds in finished code."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import FIXTURES, GRID, expected

PROGRAMS = [(case, name) for case in ("hip-basic", "cuda-basic") for name in expected(case)["needs"]]
ROCRAND, ROCSPARSE = (Path("/usr/lib/x86_64-linux-gnu", name) for name in ("librocrand.so.1", "librocsparse.so.0"))


def test_a_kernel_environment_that_is_gone_from_finished_code(cli):
    Path("app").write_bytes((GRID / "app-normal").read_bytes().replace(b"_kernel_environment", b"_kernel_elsewhere__"))
    [finding] = cli("check app").json["findings"]
    assert (finding["severity"], finding["symbol"].endswith("main_l28_kernel_environment")) == ("error", True)


def test_a_local_variable_resolves_in_a_cubin(cli):
    cli.cd("cuda-basic")
    assert cli("symbols nvcc.cubin").symbols["counter"]["fate"] == "local"
    assert cli("check --strict nvcc.cubin --need counter --need _Z4stepPi").code == 0


def test_ptx(cli, tmp_path):
    needs = expected("cuda-basic")["needs"]["clang-app"]
    run = cli.cd("cuda-basic")("check main.ptx --need _Z12never_calledv --need absent", *(f"--need={n}" for n in needs))
    assert run.lost == {"absent"}
    (tmp_path / "local.ptx").write_text(re.sub(r"\.visible (.* counter)", r"\1", Path("main.ptx").read_text()))
    run = cli("check --need counter", tmp_path / "local.ptx")
    assert (run.code, run.rules) == (0, {("not-exported", "counter")})


def code_object(body, *link_options):
    tools.run(
        "llc", "-mcpu=gfx90a", "-filetype=obj", "-relocation-model=pic", samples.device("a.ll", body), "-o", "a.o"
    )
    tools.run("ld.lld", "-shared", "a.o", *link_options, "-o", "a.co")
    return "a.co"


@tools.needs_llvm()
def test_what_the_amdgpu_loader_refuses(cli):
    cases = FIXTURES / "reports"

    def body(case):
        return (cases / case / "device.ll").read_text().split('amdhsa"\n')[1]

    assert cli("check --need plough --need harrow", code_object(body("kernel-alias"))).rules == {
        ("no-descriptor", "plough"),
        ("unloadable", "gfx90a"),  # The note lists the internal kernel behind the alias.
    }
    run = cli("check --need orchard_pick", code_object(body("undefined-reference")))
    assert (run.code, run.rules) == (1, {("undefined-reference", "__orchard_abi_level")})
    assert cli("check a.co --need orchard_pick --supplied __orchard_*").code == 0
    Path("exports").write_text("{ global: k; local: *; };")
    assert cli("check --need k", code_object(samples.KERNEL, "--version-script=exports")).rules == {
        ("no-descriptor", "k")
    }


@tools.needs_llvm()
def test_every_processor_is_named_from_its_elf_flags(cli):
    listed = tools.run("llc", "-mtriple=amdgcn", "-mcpu=help", "/dev/null", "-o", "/dev/null", check=False).stderr
    processors = sorted(set(re.findall(r"(?m)^ +(gfx[\w-]+) +- Select", listed)))
    assert len(processors) > 40
    Path("empty.s").write_text("")
    for cpu in processors:
        options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "--amdhsa-code-object-version=6", "-filetype=obj"]
        tools.run("llvm-mc", *options, samples.device("empty.s", ".globl x", header=""), "-o", f"{cpu}.o")
    assert {i["origin"]: i["arch"] for i in cli("images", *Path().glob("gfx*.o")).json["images"]} == {
        f"{cpu}.o": cpu for cpu in processors
    }


def test_ptx_does_not_stand_in_for_a_name_that_the_cubin_lacks(cli):
    Path("lacking.cubin").write_bytes((FIXTURES / "cuda-basic/nvcc.cubin").read_bytes().replace(b"counter", b"counteX"))
    run = cli("check --need counter lacking.cubin", FIXTURES / "cuda-basic/main.ptx")
    assert [(f["symbol"], f["origin"]) for f in run.json["findings"]] == [("counter", "lacking.cubin")]


@pytest.mark.parametrize("table", [bytes.index, bytes.rindex], ids=[".dynsym", ".symtab"])
def test_a_name_has_to_be_in_both_symbol_tables(cli, table):
    data = (FIXTURES / "hip-basic/main.gfx90a.co").read_bytes()
    at = table(data, b"\0host_only\0")
    Path("one.co").write_bytes(data[:at] + b"\0X" + data[at + 2 :])
    assert cli("check one.co --need host_only --need counter").lost == {"host_only"}


def test_a_kernel_is_not_the_variable_of_its_name(cli):
    case = FIXTURES / "reports/unused-global"
    kernel = "define protected amdgpu_kernel void @tide_table() {\n  ret void\n}"
    Path("device.ll").write_text(re.sub(r"(?m)^@tide_table = .*", kernel, (case / "device.ll").read_text()))
    [finding] = cli("check --policy lto device.ll", case / "host.ll").json["findings"]
    assert (finding["symbol"], finding["rule"]) == ("tide_table", "missing")
    assert "the device has a kernel of this name" in finding["cause"]


def test_a_shader_is_exempt_and_makes_no_check_incomplete(cli):
    # The header, OpCapability Shader, OpMemoryModel Logical GLSL450, and OpEntryPoint GLCompute "main".
    words = [0x07230203, 0x10000, 0, 2, 0, 0x20011, 1, 0x3000E, 0, 1, 0x5000F, 5, 1, 0x6E69616D, 0]
    words += [0x50036, 2, 1, 0, 3, 0x200F8, 4, 0x100FD, 0x10038]  # A function that returns.
    Path("top").mkdir()
    Path("top/blur.spv").write_bytes(b"".join(word.to_bytes(4, "little") for word in words))
    shutil.copy(FIXTURES / "hip-basic/app", "top")
    run = cli("check top")
    assert (run.code, "shader" in run.out) == (0, True)


def test_a_compressed_offload_binary_of_llvms_main_branch(cli):
    def names(path):
        return {name for name, row in cli("symbols", FIXTURES / path).symbols.items() if row["exported"]}

    assert names("toolchains/offload-binary.v3.z.bin") == names("hip-basic/main.gfx90a.co") > {"counter"}

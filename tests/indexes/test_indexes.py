"""Kernels that libraries look up by name. The layouts are those of Debian's rocBLAS and hipBLASLt packages."""

import bz2
import hashlib
import json
import lzma
import os
import shutil
import sqlite3
import struct
import zlib
from contextlib import closing
from functools import cache
from pathlib import Path

import msgpack
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from tests.support import samples, tools

pytestmark = tools.needs_llvm()
PART = "TensileLibrary_Type_SS_Contraction"


@cache
def code(gpu, *names):
    source = "".join(f"__attribute__((amdgpu_kernel)) void {name}(void) {{}}\n" for name in names)
    Path("k.c").write_text(source)
    tools.run("clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "k.c", "-o", "k.co")
    made = Path("k.co").read_bytes()
    os.remove("k.co")
    return made


def write(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)


def hardware(**rows):
    def predicate(gpu):
        both = [{"type": "Processor", "value": gpu}, {"type": "CUCount", "value": 104}]
        return {"type": "TruePred"} if gpu == "any" else {"type": "AMDGPU", "value": {"type": "And", "value": both}}

    by_problem = ({"type": "ProblemMap", "map": {"Contraction": library}} for library in rows.values())
    pairs = zip(map(predicate, rows), by_problem, strict=True)
    return {"type": "Hardware", "rows": [{"predicate": p, "library": library} for p, library in pairs]}


def matching(*indices):
    return {"type": "Matching", "table": [{"key": [1, 1], "index": index} for index in indices]}


def index(library, *names, ending="dat"):
    solutions = [{"name": n, "index": at, "sizeMapping": {"sourceKernel": "ISA000" in n}} for at, n in enumerate(names)]
    document = {"solutions": solutions, "library": library}
    packed = yaml.safe_dump(document).encode() if ending == "yaml" else msgpack.packb(document)
    return zlib.compress(packed) if ending.endswith("zlib") else packed


def whole(ending="dat"):
    """Each file, and the names that are lost with it."""
    tree = {"type": "DecisionTree", "trees": [{"tree": [], "value": {"type": "Single", "index": 1}}]}
    library = hardware(gfx90a=matching(0), gfx1100=tree, any=matching(2))
    names = ("Cijk_a_ISA90a", "Cijk_b_ISA1100", "Cijk_c_ISA000", "Cijk_never_chosen")
    return {
        f"TensileLibrary.{ending}": (index(library, *names, ending=ending), None),
        "TensileLibrary_gfx90a.co": (code("gfx90a", names[0]), (names[0], "gfx90a")),
        "TensileLibrary_gfx1100.co": (code("gfx1100", names[1]), (names[1], "gfx1100")),
        "Kernels.so-000-gfx90a-xnack-.hsaco": (code("gfx90a:xnack-", names[2]), (names[2], "gfx90a")),
        "Kernels.so-000-gfx90a-xnack+.hsaco": (code("gfx90a:xnack+", names[2]), None),
        "Kernels.so-000-gfx1100.hsaco": (code("gfx1100", names[2]), (names[2], "gfx1100")),
    }


def lazy(ending="dat"):
    def part(name):
        return index({"type": "Problem", "rows": [{"library": matching(0)}]}, name, ending=ending)

    main, own, shared = f"TensileLibrary_lazy_gfx1100.{ending}", f"{PART}_gfx1100", f"{PART}_fallback"
    library = hardware(gfx1100={"type": "Placeholder", "value": own}, any={"type": "Placeholder", "value": shared})
    files = {
        main: index(library, ending=ending),
        f"{own}.{ending}": part("Cijk_b_ISA1100"),
        f"{shared}.{ending}": part("Cijk_c_ISA000"),
        "Kernels.so-000-gfx1100.hsaco": code("gfx1100", "Cijk_S"),
    }
    mapping = {"TensileLiteLibrary_lazy_Mapping.dat": (b"\x80", None)} if ending == "dat.zlib" else {}
    return {name: (data, (name.removesuffix(".zlib"), "gfx1100")) for name, data in files.items()} | {
        **mapping,
        f"{own}.co": (code("gfx1100", "Cijk_b_ISA1100"), ("Cijk_b_ISA1100", "gfx1100")),
        f"{shared}_gfx1100.hsaco": (code("gfx1100", "Cijk_c_ISA000"), ("Cijk_c_ISA000", "gfx1100")),
    }


def contents(layout):
    return {name: data for name, (data, _) in layout.items()}


def lost(run):
    return {(finding["symbol"], finding["arch"].partition(":")[0]) for finding in run.json["findings"]}


@pytest.mark.parametrize("ending", ["dat", "yaml", "dat.zlib"])
@pytest.mark.parametrize("layout", [whole, lazy])
def test_each_file_that_is_lost_or_swapped_loses_its_names(cli, layout, ending):
    files = layout(ending)
    write("sound", contents(files))
    assert cli("check --strict sound").code == 0
    for number, (name, (_, expected)) in enumerate(item for item in files.items() if item[1][1]):
        swaps = [code("gfx1100", "other"), code("gfx906", expected[0])] if "Cijk" in expected[0] else []
        for kind, data in enumerate([None, *swaps]):
            changed = {n: d for n, d in (contents(files) | {name: data}).items() if d}
            write(folder := f"{number}-{kind}", changed)
            Path("a.zip").write_bytes(samples.zipped({f"library/{n}": d for n, d in changed.items()}))
            for run in (cli("check", folder), cli("check a.zip")):
                assert (run.code, expected in lost(run)) == (1, True), (name, kind)
                assert {symbol for symbol, _ in lost(run) if "Cijk" in symbol} <= {expected[0]}
                assert name.removesuffix(".zlib").partition("-xnack")[0].removesuffix(".hsaco") in run.out


def test_a_mode_is_required_once_something_shows_that_it_is_meant(cli):
    write("library", {name: data for name, data in contents(whole()).items() if "xnack+" not in name})
    assert cli("check library").code == 0
    assert ("Cijk_c_ISA000", "gfx90a") in lost(cli("check library --require-arch gfx90a:xnack+"))


def test_the_host_library_shows_which_gpus_and_modes_are_meant(cli):
    Path("a.hip").write_text(
        'extern "C" int hipModuleGetFunction();\n'
        "__attribute__((device)) int v;\nint f() { return hipModuleGetFunction(); }"
    )
    write("lib/blas/2/library", {name: data for name, data in contents(whole()).items() if "xnack+" not in name})
    options = [*tools.BARE, "--offload-arch=gfx90a,gfx1010", "-no-hip-rt", "-fPIC", "-shared", "a.hip"]
    tools.run("clang++", *options, "-o", "lib/libother.so")
    assert cli("check lib").code == 0
    os.rename("lib/libother.so", "lib/libblas.so.2")
    found = {f["arch"] for f in cli("check lib").json["findings"] if f["symbol"] == "Cijk_c_ISA000"}
    assert found == {"gfx90a:xnack+", "gfx1010"}


def test_an_index_with_no_code_and_no_gpu_does_not_pass_in_company(cli):
    write("all/a", contents(lazy()))
    write("all/b", {"TensileLibrary.dat": index(hardware(any=matching(0)), "Cijk_c_ISA000")})
    assert (cli("check all").code, "b/TensileLibrary.dat" in cli("check all").err) == (3, True)


def test_every_command_sees_an_indexs_names(cli):
    write("old", contents(whole()))
    write("new", {name: data for name, data in contents(whole()).items() if name != "TensileLibrary_gfx90a.co"})
    rows = {row["gpu"]: row["resolves"] for row in cli("runs-on new").json["gpus"]}
    assert rows == {"gfx90a:xnack-": "some", "gfx90a:xnack+": "some", "gfx1100": "all"}
    cli("check old -o old.json")
    for old in ("old", "old.json"):
        assert (cli("diff", old, "old").code, cli("diff", old, "new").findings.keys()) == (0, {"Cijk_a_ISA90a"})
    Path("run.log").write_text("Kernel Cijk_a_ISA90a not found in any loaded module.\n")
    run = cli("diagnose --log run.log new")
    assert (run.code, "TensileLibrary_gfx90a.co" in run.findings["Cijk_a_ISA90a"]["cause"]) == (1, True)
    assert cli("check old --require-arch gfx942").rules == {("missing-arch", "gfx942")}
    assert cli("check new --arch gfx1100").code == 0


@pytest.mark.parametrize("layout", [whole, lazy])
def test_an_index_alone_brings_its_files_and_links_are_followed(cli, layout):
    write("store", files := contents(layout()))
    assert cli("check", Path("store", next(iter(files)))).code == 0
    shutil.copytree("store", "both/a", copy_function=os.link)
    shutil.copytree("store", "both/b", copy_function=os.link)
    assert cli("check both").code == 0
    os.remove("both/b/Kernels.so-000-gfx1100.hsaco")
    assert (cli("check both").code, cli("check store --exclude Kernels*").code) == (1, 0)


@pytest.mark.parametrize("ending", ["dat", "yaml"])
@settings(max_examples=60)
@given(st.data())
def test_a_damaged_index_is_named_and_one_that_is_cut_never_passes(cli, ending, data):
    files = contents(whole(ending))
    sound = files[name := f"TensileLibrary.{ending}"]
    at = data.draw(st.integers(0, len(sound) - 1 if ending == "dat" else sound.index(b"solutions:") + 20))
    write("library", files | {name: sound[:at]})
    run = cli("check library")
    assert (run.code, name in run.err) == (3, True)
    write("library", {name: sound[:at] + data.draw(st.binary(min_size=1, max_size=3)) + sound[at + 1 :]})
    assert cli("check library").code in (0, 1, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tables_as_people_save_them(cli, encoding):
    table = "tile, knl_name, co_name\r\n\r\n32, gemm , gemm[1].co\r\n"
    triton = {"target": {"backend": "hip", "arch": "gfx942"}, "num_warps": 4, "name": "add"}
    files = {"hsa/gfx942/op/a.csv": table.encode(encoding), "hsa/gfx942/op/gemm[1].co": code("gfx942", "gemm")}
    files |= {"cache/1/add.json": json.dumps(triton).encode(encoding), "cache/1/add.hsaco": code("gfx942", "add")}
    write("all", files | {"cache/1/add.llir": (samples.HEADER + samples.KERNEL).encode()})
    assert (cli("check all").code, cli("check all").needs()) == (0, {"gemm", "add"})
    write("all", {"hsa/gfx942/op/gemm[1].co": code("gfx950", "gemm")})
    assert "is built for gfx950" in cli("check all").findings["gemm"]["cause"]
    write("all", {"hsa/gfx942/op/a.csv": table.replace("gemm[1]", "../x").encode(encoding)})
    assert "a.csv: this index is damaged: it names a file outside" in cli("check all").err


def test_hipblaslts_other_kernels(cli):
    table = {"gfx942": {"Softmax": {"S": [{"func_name": name, "co_path": "extop_gfx942.co"} for name in "ab"]}}}
    write("library", {"hipblasltExtOpLibrary.dat": msgpack.packb(table), "extop_gfx942.co": code("gfx942", "a")})
    assert lost(cli("check library")) == {("b", "gfx942")}


def pack(**images):
    directory, offset = b"", 0
    for gpu, image in images.items():
        name = f"attend-Sig--Arch_{gpu}\0".encode()
        directory += struct.pack("<5I", 0, 64, offset, len(image), len(name)) + name
        offset += len(image)
    data = directory + b"".join(images.values())
    return struct.pack("<4sIII", b"AKS2", len(data), len(images), len(directory)) + lzma.compress(data)


def test_aotritons_packs_serve_their_gpus_together(cli):
    first, second = (f"lib/aotriton.images/amd-{family}/flash/attend/a.aks2" for family in ("gfx942", "gfx11xx"))
    write(
        ".",
        {first: pack(gfx942=code("gfx942", "attend")), second: pack(gfx1100=code("gfx1100", "attend"), gfx1101=b"")},
    )
    assert cli("check lib --require-arch gfx942,gfx1100").code == 0
    write(".", {second: pack(gfx1100=code("gfx1100", "other"))})
    assert lost(cli("check lib")) == {("attend", "gfx1100")}
    write(".", {second: Path(first).read_bytes()[:-20]})
    assert (cli("check lib").code, second in cli("check lib").err) == (3, True)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_miopens_database_is_read_and_never_written(cli, journal):
    image = code("gfx942", "attend")
    os.mkdir("db")
    with closing(sqlite3.connect("db/a?.kdb")) as database, database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE kern_db (kernel_name, kernel_blob, kernel_hash, uncompressed_size)")
        rows = [("a.o", bz2.compress(image), len(image)), ("b.o", image, 0)]
        database.executemany(f"INSERT INTO kern_db VALUES (?, ?, '{hashlib.md5(image).hexdigest()}', ?)", rows)
    saved = Path("db/a?.kdb").read_bytes()
    Path("a.zip").write_bytes(samples.zipped({"a.kdb": saved}))
    for path in ("db", "a.zip"):
        assert (cli("check", path).code, cli("check --need attend", path).code) == (3, 0)
        assert len(cli("images", path).json["images"]) == 2
    assert (os.listdir("db"), Path("db/a?.kdb").read_bytes()) == (["a?.kdb"], saved)
    Path("b.kdb").write_bytes(saved.replace(hashlib.md5(image).hexdigest().encode(), b"0" * 32))
    assert "hash does not match" in cli("check b.kdb --need attend").err


def test_a_kind_of_index_can_be_a_plugin(cli):
    Path("lists.py").write_text(
        "from internalize import Index, Lookup\n"
        "def read(path, file):\n"
        "    yield Lookup(names=file.read().decode().split(), files=['*.co'])\n"
        "INDEX = Index(recognise=lambda path, head: path.endswith('.names'), read=read)\n"
    )
    write("library", {"a.names": b"one two", "a.co": code("gfx942", "one")})
    assert (cli("check library").code, lost(cli("check library --index lists:INDEX"))) == (3, {("two", "gfx942")})
    Path("internalize.toml").write_text('index = "lists:INDEX"')
    assert (cli("check library").code, cli("check library --allow-plugins").code) == (2, 1)
    with pytest.raises(internalize.PluginError):
        internalize.check(["library"], internalize.Options(index=["lists:read"]))


def test_a_host_that_looks_names_up_by_string_says_so(cli):
    Path("a.hip").write_text(
        'extern "C" int hipModuleGetFunction(void **, void *, const char *);\n'
        "__attribute__((device)) int table;\n"
        'int find(void **f) { return hipModuleGetFunction(f, 0, "compiled_later"); }\n'
    )
    tools.run("clang++", *tools.BARE, "--offload-arch=gfx90a", "-no-hip-rt", "-fPIC", "-shared", "a.hip", "-o", "a.so")
    run = cli("check a.so")
    assert (run.code, run.needs()) == (0, {"table"})
    assert [("hipModuleGetFunction" in note, "no kernel" in note) for note in run.json["notes"]] == [(1, 0), (0, 1)]


def test_a_bundle_that_no_host_registers_stays_unchecked_in_company(cli):
    write(
        "library",
        contents(whole()) | {"other.hsaco": samples.bundle({"host-x86_64-": b"", samples.GFX90A: code("gfx90a", "k")})},
    )
    assert (cli("check library").code, "other.hsaco" in cli("check library").err) == (3, True)


def test_the_instances_of_one_template_share_a_row(cli):
    names = [f"_Z4gemvILi{n}EEvv" for n in range(12)]
    write(
        "op",
        {
            "a.csv": "".join(f"{n},a.co\n" for n in ["knl_name,co_name\nk", *names]).encode(),
            "a.co": code("gfx942", "k"),
        },
    )
    short, long = (cli.text(f"check op {option}").out for option in ("", "--all"))
    assert ("gemv<...> (12 of them)" in short, short.count("_Z4gemv"), long.count("_Z4gemv")) == (True, 0, 12)


def test_hipblaslts_other_kernels_are_where_its_loader_looks(cli):
    def table(path):
        return msgpack.packb({"gfx90a": {"AMax": {"S": [{"func_name": "a", "co_path": path}]}}})

    write("library", {"hipblasltExtOpLibrary.dat": table("extop.co"), "extop-xnack-.co": code("gfx90a:xnack-", "a")})
    assert cli("check library").code == 0
    write("library", {"hipblasltExtOpLibrary.dat": table("/build/extop.co")})
    assert cli("check library").lost == {"a"}


@pytest.mark.parametrize("product", ["MI300", "MI308"])
def test_each_product_needs_aiters_forward_attention(cli, product):
    files = {f"{name}/fwd.co": code("gfx942", "fwd") for name in ("MI300", "MI308")}
    write("hsa/gfx942/fmha_v3_fwd", files | {"fmha_fwd.csv": b"knl_name,co_name\nfwd,fwd.co\n"})
    assert cli("check hsa").code == 0
    write("hsa/gfx942/fmha_v3_fwd", {f"{product}/fwd.co": code("gfx942", "other")})
    assert product in cli("check hsa").findings["fwd"]["origin"]


def test_a_problem_in_a_folder_with_a_longer_name_leaves_a_library_known(cli):
    write("library", contents(whole()))
    write("library2", {"cut.co": code("gfx90a", "k")[:100]})
    assert {row["resolves"] for row in cli("runs-on library library2").json["gpus"]} == {"all"}
    write("library", {"cut.co": code("gfx90a", "k")[:100]})
    assert {row["resolves"] for row in cli("runs-on library library2").json["gpus"]} == {"unknown"}

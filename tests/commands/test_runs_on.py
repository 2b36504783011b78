"""`runs-on`, and what a machine and a runtime change in `check`."""

from pathlib import Path

import pytest

from tests.pretend_gpu import programs
from tests.pretend_gpu.programs import Unit
from tests.support import samples, tools
from tests.support.paths import FIXTURES, GRID, HIP

NVCC_APP = FIXTURES / "cuda-basic/nvcc-app"


def table(run):
    return {(Path(row["program"]).name, row["gpu"].partition(":")[0]): row["resolves"] for row in run.json["gpus"]}


def machine(*gpus, name="node.txt"):
    Path(name).write_text("\n".join(gpus) + "\n")
    return f"--machine={name}"


def test_without_a_machine_it_shows_what_the_programs_were_built_for(cli):
    run = cli("runs-on", HIP / "broken", GRID / "app-normal")
    assert table(run) == {
        ("broken", "gfx90a"): "all", ("broken", "gfx1100"): "some",
        ("app-normal", "gfx90a"): "all", ("app-normal", "gfx1100"): "none",
    }  # fmt: skip
    [some] = [row for row in run.json["gpus"] if row["resolves"] == "some"]
    assert (some["failing"], some["names"], some["oldest_runtime"]) == (4, 14, "rocm-6.3")
    assert (some["symbol"], some["products"][0]) == ("_Z4stepPi", "RX 7900 XTX")


def test_check_opens_with_its_verdict(cli):
    lines = [cli.text("check", HIP / name).out.partition(":")[0] for name in ("app", "broken")]
    assert lines == ["passed", "failed"]


def test_only_the_images_that_the_machine_loads_count(cli):
    assert [cli("check", HIP / "broken", machine(gpu)).code for gpu in ("gfx90a", "gfx1100", "gfx942")] == [0, 1, 1]
    assert cli("check", HIP / "broken", machine("gfx90a"), "--require-arch=gfx1100").code == 1
    assert cli("check", HIP / "broken", machine("gfx90a"), machine("gfx1100", name="other.txt")).code == 1


def test_a_gpu_with_no_image_breaks_those_after_it(cli):
    assert set(table(cli("runs-on", HIP / "app", machine("gfx1036", "gfx1100"))).values()) == {"none"}
    [finding] = cli("check", HIP / "app", "--machine=node.txt").json["findings"]
    assert ("gfx1100 after it fails too" in finding["cause"], "HIP_VISIBLE_DEVICES=1," in finding["fix"]) == (
        True,
        True,
    )
    assert list(table(cli("runs-on", HIP / "app", machine("gfx1100", "gfx1036"))).values()) == ["all", "none"]
    # libomptarget passes over a GPU that it has no image for.
    assert list(table(cli("runs-on", GRID / "app-normal", machine("gfx1036", "gfx90a"))).values()) == ["all"]


def test_another_vendors_gpu_matters_only_if_there_is_no_other(cli):
    assert [cli("check", NVCC_APP, machine(*gpus)).code for gpus in (["gfx1036", "sm_86"], ["gfx90a"])] == [0, 1]


@pytest.mark.parametrize(
    ("program", "runtime", "status"),
    [
        (HIP / "app", "rocm-6.1", 1), (HIP / "app", "rocm-6.2", 3), (HIP / "app", "ROCm-6.3.1", 0),
        (HIP / "app", "rocm-7.2,rocm-6.1", 1), (HIP / "app", "libomptarget-19", 0),
        (HIP / "libtwo.22.z.so", "rocm-6.3", 1),
        (HIP / "libtwo.22.z.so", "rocm-7.0", 0), (GRID / "app-normal", "libomptarget-19", 1),
        (GRID / "app-normal", "libomptarget-22", 0), (NVCC_APP, "cuda-12.8", 1), (NVCC_APP, "cuda-13.0", 0),
    ],
)  # fmt: skip
def test_a_release_alone(cli, program, runtime, status):
    run = cli("check --runtime", runtime, program)
    assert (run.code, {rule for rule, _ in run.rules}) == (status, {"runtime-refuses"} if status == 1 else set())
    assert ("it is unknown whether" in run.err) == (status == 3)


def test_what_could_not_be_checked_is_not_shown_as_running(cli):
    assert set(table(cli("runs-on --runtime rocm-6.2", HIP / "app")).values()) == {"unknown"}


def test_a_mode_that_the_listing_does_not_give(cli):
    Path("fat").write_bytes(samples.bundle({f"{samples.GFX90A}:sramecc+": (HIP / "main.gfx90a.co").read_bytes()}))
    statuses = [
        cli("check fat --need counter", machine(g)).code for g in ("gfx90a", "gfx90a:sramecc+", "gfx90a:sramecc-")
    ]
    assert statuses == [3, 0, 1]


@tools.needs_llvm()
def test_one_file_that_was_built_for_fewer_gpus_is_named(cli):
    units = {"wide": Unit(["gfx90a", "gfx1100"]), "narrow": Unit(["gfx90a"])}
    for name, unit in units.items():
        Path(f"{name}.hip").write_text(programs.source_of(name, unit))
    programs.link("app", *(programs.compile_unit(f"{name}.hip", unit) for name, unit in units.items()))
    row = cli("runs-on app").json["gpus"][1]
    assert (row["gpu"], row["resolves"], row["symbol"], row["source"]) == (
        "gfx1100",
        "some",
        "first_narrow",
        "narrow.hip",
    )
    assert "first_narrow in narrow.hip" in cli("check app --require-arch gfx1100").findings["gfx1100"]["cause"]
    assert [cli(f"check app --strict {more}").code for more in ("", "--arch gfx90a", machine("gfx90a"))] == [1, 0, 0]

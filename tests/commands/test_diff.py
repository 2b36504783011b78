"""`diff`."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import internalize
from internalize.gpus.processors import PROCESSORS
from tests.support import samples
from tests.support.paths import GRID, GRID_LOST, HIP
from tests.support.samples import device


def changes(run, kind):
    return {change["symbol"] for change in run.json["changes"] if change["change"] == kind}


def test_diff_of_two_builds(cli):
    run = cli.cd("openmp-grid-points")("diff app-normal app-flag")
    assert (run.code, changes(run, "lost"), run.findings.keys()) == (1, GRID_LOST, GRID_LOST)
    back = cli("diff app-flag app-normal")
    assert (back.code, changes(back, "gained")) == (0, GRID_LOST)


@pytest.mark.parametrize("build", [GRID / "app-flag", GRID / "grid.22.o", HIP / "broken", HIP / "main.gfx90a.co"])
def test_a_build_against_itself(cli, build):
    run = cli("diff", build, build)
    assert (run.code, run.json["changes"], run.json["findings"]) == (0, [], [])


def test_diff_against_a_saved_report(cli):
    for name in ("normal", "flag"):
        cli(f"check -o {name}.json", GRID / f"app-{name}")
    assert cli("diff normal.json", GRID / "app-flag").findings.keys() == GRID_LOST
    assert cli("diff normal.json flag.json").findings.keys() == GRID_LOST
    assert cli("diff", GRID / "app-normal", "normal.json").code == 0
    cli("check absent -o failed.json", GRID / "app-normal")
    assert cli("diff failed.json normal.json").code == 3


def test_diff_of_a_library_goes_by_its_exports(cli):
    device("old.ll", samples.variables(["a", "b", "_ZL1s.static.1f"]))
    device("new.ll", samples.variables(["a", "c", "_ZL1s.static.2e"]))
    run = cli("diff old.ll new.ll --policy lto")
    assert (run.code, changes(run, "lost"), changes(run, "gained")) == (1, {"b"}, {"c"})


def test_a_name_that_the_host_stopped_needing_is_not_lost(cli):
    run = cli("diff", HIP / "libtwo.22.so", HIP / "app")
    assert (run.code, changes(run, "dropped")) == (0, {"_Z11second_stepv", "second_used", "second_unused"})


def test_a_target_that_vanished(cli):
    assert cli("diff", HIP / "app", HIP / "main.aarch64.o").rules == {("missing-arch", "gfx1100")}


def test_the_first_report_format_still_opens(cli):
    assert cli("diff", GRID / "report.v1.json", GRID / "app-flag").findings.keys() == GRID_LOST


def test_options_are_honoured_or_refused_with_saved_reports(cli):
    cli("check -o lto.json --policy lto", GRID / "grid.22.o")
    cli("symbols -o all.json", GRID / "app-normal")
    assert cli("diff lto.json lto.json --policy lto").code == 0
    assert cli("diff lto.json lto.json --policy generic").code == 2
    assert cli("diff lto.json lto.json --keep x").code == 2
    assert cli("diff lto.json lto.json --need grid_points --require-arch gfx90a").code == 0
    assert cli("diff all.json all.json --need grid_points").code == 0
    assert cli("diff all.json all.json --need absent").rules == {("missing", "absent")}
    assert cli("diff all.json", GRID / "app-normal").code == 0


def install(files):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)


@pytest.mark.parametrize("old", ["old", "old.json", "first.json"])
def test_a_loss_that_moves_to_another_program(cli, old):
    sound, broken = GRID / "app-normal", GRID / "app-flag"
    install({"old/app": sound, "old/tool": broken, "new/app": broken, "new/tool": sound})
    cli("check old -o old.json")
    # As the first release saved it.
    Path("first.json").write_text(re.sub(r'"(program|fat_binary)": ', r'"x\1": ', Path("old.json").read_text()))
    run = cli(f"diff {old} new")
    assert (run.code, run.findings.keys(), {f["program"] for f in run.json["findings"]}) == (1, GRID_LOST, {"new/app"})
    assert cli(f"diff {old} old").code == 0


def test_a_baseline_is_for_one_program_of_a_folder(cli):
    sound, broken = GRID / "app-normal", GRID / "app-flag"
    install({"old/app": sound, "old/tool": broken, "new/app": broken, "new/tool": sound, "same/tool": broken})
    assert cli("check old --write-baseline b.json").code == 0
    assert [cli(f"check {folder} --baseline b.json").code for folder in ("old", "same", "new")] == [0, 0, 1]


def test_a_kernel_that_vanished_from_both_sides_fails_under_strict(cli):
    run = cli("diff --strict", HIP / "libtwo.22.so", HIP / "app")
    assert (run.code, run.findings.keys()) == (1, {"_Z11second_stepv"})


def test_it_says_what_changed(cli):
    notes = " ".join(cli("diff", HIP / "rdc-app.19.new", HIP / "rdc-app.22.new").json["notes"])
    assert re.search(r"the compiler changed from .*19\.1.* to .*22\.1.* from code-object 5 to code-object 6", notes)


TARGETS = ["gfx90a", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx1101", "gfx11-generic"]
GPUS = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx1101", "gfx1102"]
FAT_BINARY = st.dictionaries(st.sampled_from(TARGETS), st.booleans(), min_size=1, max_size=3)


@given(st.lists(st.tuples(FAT_BINARY, FAT_BINARY), min_size=1, max_size=2), st.booleans())
def test_law_4_what_resolved_on_a_gpu_still_has_to(tmp_path_factory, libraries, is_saved):
    """Each file has some targets, each with or without the name. `check` on one GPU says whether it resolves."""
    top, code = tmp_path_factory.mktemp("law"), (HIP / "main.gfx90a.co").read_bytes()
    for at, sides in enumerate(libraries):
        for side, targets in zip(("old", "new"), sides, strict=True):
            entries = {"host-x86_64-unknown-linux-gnu": b""}
            for target, has_name in targets.items():
                image = bytearray(code if has_name else code.replace(b"counter", b"counteX"))
                image[48] = int(PROCESSORS[target.partition(":")[0]].id, 16)
                entries[f"hipv4-amdgcn-amd-amdhsa--{target}"] = image
            (top / side).mkdir(exist_ok=True)
            (top / f"{side}/lib{at}.hipfb").write_bytes(samples.bundle(entries))
    options = internalize.Options(need=["counter"])

    def status_on(gpu, path):
        (top / "node").write_text(gpu)
        return internalize.check([path], replace(options, machine=[top / "node"])).exit_code

    is_lost = any((status_on(gpu, top / "old"), status_on(gpu, top / "new")) == (0, 1) for gpu in GPUS)
    (top / "old.json").write_text(internalize.render(internalize.check([top / "old"], options), "json"))
    status = internalize.diff(top / ("old.json" if is_saved else "old"), top / "new", options).exit_code
    assert status == 1 or not is_lost
    assert internalize.diff(top / "old", top / "old", options).exit_code == 0

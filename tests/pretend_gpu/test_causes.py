"""`diagnose` on real failing runs, and law 7: each fix that it offers makes the program run."""

import re
from pathlib import Path

import pytest

from . import causes, faults, jobs, programs, rig

pytestmark = rig.needs_runtimes


@pytest.mark.parametrize("kind", faults.KINDS)
def test_the_cause_of_a_real_run(cli, kind):
    required, _ = causes.judged(faults.build(kind, 0, rig.PINNED))
    assert required == dict.fromkeys(required, True)


def flag(found):
    return {"flags": [found[0]]}


def variable(found):
    return {"variables": dict([found[0].split("=")])}


def change(**how):
    return lambda _: how


ARCH, GUARD = r"--offload-arch=\w+", change(edit=("#if !(defined", "#if 1 || !(defined"))
FIXES = [
    ("wrong GPU", ARCH, flag),
    ("wrong xnack mode", "HSA_XNACK=1", variable),
    ("other targets", ARCH, flag),
    ("second GPU", r"HIP_VISIBLE_DEVICES=\d", variable),
    ("second GPU", ARCH, flag),
    ("code object version", r"-mcode-object-version=\d", flag),
    ("code object version", r"use ROCm (6\.3)", lambda found: {"release": found[1]}),
    ("bundle version", "--no-offload-compress", flag),
    ("bundle version", r"COMPRESSED_BUNDLE_FORMAT_VERSION=(\d)", lambda found: {"bundle_version": int(found[1])}),
    ("generic target", ARCH, flag),
    ("guarded kernel", "so that every target defines the name", GUARD),
    ("guarded variable", "so that every target defines the name", GUARD),
    ("undefined", r'visibility\("hidden"\)', change(edit=('visibility("default")', 'visibility("hidden")'))),
    ("stripped", "keep -s, .* away from the device link", change(drop=True)),
    ("size", "the same type on both sides", change(drop=True)),
    ("OpenMP wrong GPU", ARCH, flag),
    (
        "OpenMP flag",
        r"__attribute__\(\(used\)\)",
        lambda found: {"edit": ("int host_only", f"{found[0]} int host_only")},
    ),
    ("OpenMP flag", "link without -amdgpu-internalize-symbols", change(drop=True)),
    ("OpenMP script", "a version script", change(drop=True)),
    ("OpenMP size", "the same type on both sides", change(drop=True)),
    ("OpenMP code object version", "-mcode-object-version=5", change(drop=True)),
]


def fails(job):
    status, log = job.run(AMD_LOG_LEVEL="0")
    Path("run.log").write_text(log)
    return status != 0 or "error" in log


@pytest.mark.parametrize(("kind", "offer", "carry_out"), FIXES, ids=[f"{kind}: {offer}" for kind, offer, _ in FIXES])
def test_law_7_the_fix_works(cli, kind, offer, carry_out):
    job = faults.build(kind, 1, rig.PINNED)
    assert fails(job)
    Path("node.txt").write_text(programs.rocminfo(job.gpus))
    run = cli(f"diagnose --log run.log --machine node.txt --runtime rocm-{job.release},libomptarget-22", *job.inputs)
    how = dict(carry_out(re.search(offer, run.json["diagnoses"][0]["causes"][0]["fix"])))
    machine = {key: how.pop(key) for key in ("variables", "release") if key in how}
    assert not fails(faults.build(kind, 1, rig.PINNED, **how)._replace(**machine))


@pytest.mark.parametrize("shape", jobs.SHAPES, ids=lambda shape: shape.__name__)
@pytest.mark.parametrize("seed", [0, 1])
def test_run_finds_the_cause_and_the_file_of_a_real_job(cli, shape, seed):
    required, _ = jobs.judged(jobs.build(shape, seed))
    assert required == dict.fromkeys(required, True)

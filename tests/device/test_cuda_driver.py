"""The product against what a real CUDA driver answered on an H100, which fixtures/cuda-driver/observed.json records."""

import json
import shutil

import pytest

from tests.support import cuda, tools

OBSERVED = json.loads((cuda.SOURCES / "observed.json").read_text())
pytestmark = tools.needs(shutil.which("nvcc"), shutil.which("ptxas"))


def test_names_in_a_module(cli):
    for file, names in cuda.build_modules().items():
        observed = OBSERVED["modules"][file]
        run = cli("check", file, *(f"--need={name}" for name in names))
        refused = any(f["rule"] == "undefined-reference" and f["severity"] == "error" for f in run.json["findings"])
        assert refused == (observed == "CUDA_ERROR_INVALID_PTX"), file
        if not refused:
            errors = {name for name, finding in run.findings.items() if finding["severity"] == "error"}
            # --need accepts a plain function, for those who check a library that is linked at run time.
            assert errors ^ {name for name, kind in observed.items() if kind is None} <= {"visible_function"}, file


@pytest.mark.parametrize("name", cuda.PROGRAMS)
def test_programs(cli, name):
    failed = {symbol for symbol, result in OBSERVED["programs"][name].items() if result != "cudaSuccess"}
    run = cli(f"check {cuda.build_program(name)} --require-arch sm_90")
    if failed == OBSERVED["programs"][name].keys():
        assert run.rules == {("missing-arch", "sm_90")}
    else:
        assert (run.code, set(run.findings)) == (bool(failed), failed)

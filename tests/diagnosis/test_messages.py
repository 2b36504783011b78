"""The table of messages."""

import subprocess
import sys

from internalize import Options
from internalize.diagnosis.known_causes import KNOWN_CAUSES, Fit
from internalize.diagnosis.logs import read_log
from internalize.diagnosis.messages import messages
from internalize.diagnosis.symptoms import Symptom
from tests.pretend_gpu import rig
from tests.support import messages as manual
from tests.support.paths import FIXTURES, ROOT


def test_each_row_is_found_by_its_example_and_its_names(tmp_path):
    for row in messages():
        for text in filter(None, (row.example, *row.names)):
            (tmp_path / "log").write_text(f"{row.runtime or ''} says: {text}\n")
            [found] = read_log(tmp_path / "log", Options()).failures
            assert (found.symptom, bool(found.name), found.runtime) == (row.symptom, bool(row.kind), row.runtime), text


def test_what_real_jobs_print_is_understood(tmp_path):
    for line in (FIXTURES / "reports/job-lines.txt").read_text().splitlines():
        (tmp_path / "log").write_text(line)
        assert read_log(tmp_path / "log", Options()).failures, line


def test_the_tables_agree():
    assert {row.symptom for row in messages()} == set(Symptom)
    usual = {symptom for symptom in Symptom for cause in KNOWN_CAUSES if cause.fit(symptom, None) is Fit.USUALLY}
    assert usual == set(Symptom) - {Symptom.GPU}


def test_the_manual_has_the_table():
    assert (ROOT / "docs/messages.md").read_text() == manual.page()


ASK = """
import ctypes, sys
hip = ctypes.CDLL(sys.argv[1])
hip.hipGetErrorName.restype = hip.hipGetErrorString.restype = ctypes.c_char_p
for code in map(int, sys.argv[2:]):
    print(hip.hipGetErrorName(code).decode(), hip.hipGetErrorString(code).decode())
"""


@rig.needs_runtimes
def test_hips_codes_are_the_real_ones():
    rows = [row for row in messages() if row.runtime == "hip" and row.names]
    command = [sys.executable, "-c", ASK, rig.RUNTIMES / "6.3/lib/libamdhip64.so", *(str(row.number) for row in rows)]
    for row, said in zip(rows, subprocess.check_output(command, text=True).splitlines(), strict=True):
        assert said.startswith(f"{row.names[0]} ")
        assert row.example.rpartition(": ")[2] in said

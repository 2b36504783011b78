"""Reading logs, however they were saved."""

import bz2
import gzip
import json
import lzma
import textwrap
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from internalize import InputError, Options
from internalize.diagnosis import logs
from internalize.diagnosis.symptoms import Symptom
from tests.support.messages import NAMED, NAMELESS
from tests.support.paths import FIXTURES

MAIN = "__omp_offloading_fe00_20e791_main_l5"
NAMES = [
    *("tide_table", MAIN, MAIN, "tide_table", "__omp_offloading_2a_1b3c5d_loom_weave_l14", "tide_table", "kiln_fault"),
    *("kiln_fire", "tide_table", "tide_table", "mill_stock", "__omp_offloading_2a_1b3c5d_mill_grind_l9"),
    *("_Z10dye_fabricPu6__bf16", "_ZL9reed_hook.static.7e57ab1e5eed0b0e", "plough", "__orchard_abi_level"),
    *("orchard_weigh", "__orchard_abi_level", "orchard_weigh(int)", "_ZTS11LanternGlow", "_ZTS11LanternGlow"),
    *("counter", "counter", "counter", "k", *["__omp_offloading_fe00_1_callback_l21"] * 2),
    *("table", "table", "counter", "helper", "widen_bf16"),
]
DRESSINGS = {
    "plain": "{}\n",
    "no newline": "{}",
    "rank": "[1,12]<stderr>: {}\n",
    "slurm": " 17: {}\n",
    "timestamp, CRLF": "2026-03-01T10:11:12.1234567Z {}\r\n",
    "colour": "\x1b[1;31m{}\x1b[0m\n",
    "progress bar": "42%\r43%\r{}\n",
}


def read(tmp_path, data):
    (tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
    return logs.read_log(tmp_path / "log", Options()).failures


@pytest.mark.parametrize("dressing", DRESSINGS.values(), ids=DRESSINGS)
def test_every_format(tmp_path, dressing):
    for line, name in zip([*NAMED, *NAMELESS], [*NAMES, *[None] * len(NAMELESS)], strict=True):
        assert [failure.name for failure in read(tmp_path, dressing.format(line))] == [name], line


def test_ordinary_output_is_no_failure(tmp_path):
    assert read(tmp_path, "3 tests failed\nlaunching kernel foo\nwarning: undefined behaviour\nfile not found\n") == []


@pytest.mark.parametrize(
    "log",
    [
        ":0:hip_global.cpp:109 : Cannot find Symbol with name: \n_Z1kv\n",
        "[3] Cannot find Symbol with name:\r\n[7] other\r\n\r\n[3] _Z1kv \r\n",
        "12:00:01 3: Cannot find Symbol with name:\n12:00:01 3: _Z1kv\n",
        "omptarget \x1b[31merror: \x1b[0mFailed to load \x1b[1mkernel _Z1kv\x1b[0m",
    ],
)
def test_a_name_on_the_next_line_or_inside_colour(tmp_path, log):
    assert [failure.name for failure in read(tmp_path, log)] == ["_Z1kv"]


def test_a_message_whose_name_was_cut_off_is_still_a_failure(tmp_path):
    assert [f.name for f in read(tmp_path, "Cannot find Symbol with name:\nAborted (core dumped)\n")] == [None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("chunk", [128, 131, 1000])
def test_the_log_is_a_stream(tmp_path, monkeypatch, encoding, chunk):
    monkeypatch.setattr(logs, "_CHUNK", chunk)
    text = ("noise é\r\n" * 7 + "Cannot find Symbol with name:\r\n_Z1kv\r\n" + NAMED[0] + "\r\n") * 50
    found = [(f.name, f.line, f.repeats) for f in read(tmp_path, text.encode(encoding))]
    assert found == [("_Z1kv", 8, 50), ("tide_table", 10, 50)]


@pytest.mark.parametrize(
    "piece", sorted({line[: len(line) * cut // 4] for line in NAMED + NAMELESS for cut in (3,)})[::7]
)
def test_a_line_of_a_megabyte_is_read_to_its_end(tmp_path, piece):
    line = piece * (2**20 // len(piece)) + " Cannot find the function: last"
    assert "last" in [failure.name for failure in read(tmp_path, line)] or "undefined" in piece


SAVED = {
    "hole": lambda text: bytes(4099) + text.encode(),
    "appended UTF-16": lambda text: b"started " + text.encode("utf-16-le"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode("utf-16")),
    "tput": lambda text: f"\x1b[31m{text}\x1b(B\x1b[m",
    "JSON lines": lambda text: json.dumps({"log": f"first\n{text}\nlast\n", "stream": "stderr"}).replace(
        "<", "\\u003c"
    ),
    "JUnit": lambda text: f"<system-err>{escape(text, {chr(34): '&quot;', chr(39): '&apos;'})}</system-err>",
    "CDATA": lambda text: f"<system-out><![CDATA[{text}]]></system-out>",
    "wrapped at words": lambda text: textwrap.fill(text, 60, break_long_words=False, break_on_hyphens=False),
}
WRAPPERS = (FIXTURES / "reports/wrapper-lines.txt").read_text().splitlines()


def facts(failures):
    return [(failure.name, failure.symptom, failure.gpu) for failure in failures][:1]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_log_as_it_is_saved_says_the_same(tmp_path, save):
    for line in (*NAMED, *NAMELESS, *WRAPPERS):
        plain, saved = facts(read(tmp_path, line)), read(tmp_path, save(line))
        assert plain, line
        assert save is SAVED["wrapped at words"] or facts(saved) == plain, line
        assert plain[0][0] in [name for f in saved for name in (f.name, *f.rest)] or "(" in plain[0][0], line


@given(st.sampled_from([*NAMED, *NAMELESS, *WRAPPERS]), st.sampled_from([str.lower, str.upper, str.swapcase]))
def test_letter_case_does_not_matter(tmp_path_factory, line, change):
    folder = tmp_path_factory.mktemp("case")
    [plain, *_], [changed, *_] = read(folder, line), read(folder, change(line))
    assert changed.symptom == plain.symptom


@pytest.mark.parametrize(
    ("line", "symptom"),
    [
        ("hipModuleGetFunction(): 500", "not-found"),
        ("Triton Error [HIP]:  Code: 209", "no-binary"),
        ("cuModuleLoadData returned 218", "bad-ptx"),
        ("hipLaunchKernel returned 218", "bad-file"),
        ("hsa_executable_freeze failed with status 0x1015", "undefined"),
        ("clCreateKernel: error -46", "not-found"),
        ("the server returned 500", None),
        ("hip_global.cpp:209 : all is well", None),
        ("the HIP tests ended with exit code 1", None),
        ("CUDA relative error: 13.5", None),
    ],
)
def test_a_bare_number_counts_after_its_runtimes_name(tmp_path, line, symptom):
    assert [failure.symptom for failure in read(tmp_path, line)] == ([Symptom.named(symptom)] if symptom else [])


def test_a_compressed_log_that_is_cut_off_is_an_error(tmp_path):
    with pytest.raises(InputError, match="log: truncated"):
        read(tmp_path, gzip.compress(NAMED[0].encode() * 50)[:-20])


@given(st.sampled_from(NAMED + NAMELESS), st.integers(1, 200), st.booleans())
def test_a_log_that_is_full_of_keywords_hides_no_message(tmp_path, monkeypatch, line, width, is_wrapped):
    noise = "".join(f"step {n}: the check failed, retrying\n" for n in range(40))
    (log := tmp_path / "a.log").write_text(noise + (f"{line[:width]}\n{line[width:]}" if is_wrapped else line) + "\n")
    monkeypatch.setattr(logs, "_DENSE", 1 << 30)
    slowly = logs.read_log(log, Options()).failures
    monkeypatch.setattr(logs, "_DENSE", 0)
    assert logs.read_log(log, Options()).failures == slowly

"""A quick share of the fuzzing. `python -m tests.support.fuzz` runs more of it."""

import random

import pytest

import internalize
from tests.support import fuzz
from tests.support.paths import FIXTURES


@pytest.mark.parametrize("name", fuzz.TARGETS)
def test_no_mutation_gives_a_traceback_or_hangs(tmp_path, name):
    assert {fuzz.run_one(name, seed, tmp_path) for seed in range(25)} <= {0, 1, 2, 3}


def test_the_scanner_and_the_bitstream_walker():
    assert all(fuzz.run_inner_parsers(seed) for seed in range(300))


@pytest.mark.parametrize(
    "name", [name for name in fuzz.TARGETS if (FIXTURES / name).is_file() and not name.endswith((".ll", ".ptx"))]
)
def test_no_truncated_file_passes_as_clean(tmp_path, name):
    data, _ = fuzz.TARGETS[name]
    size = len(data.rstrip(b"\n"))
    cuts = {1, 4, 8, size - 1, size - 4, size - 64, *random.Random(name).sample(range(size), 15)}
    # Many of these files are broken on purpose, so only "could not check" shows that the cut was noticed.
    assert problems(data, tmp_path) == ()
    assert [cut for cut in sorted(cuts) if not problems(data[:cut], tmp_path)] == []


def problems(data, folder):
    (folder / "input").write_bytes(data)
    return internalize.check([folder / "input"], internalize.Options(need=["counter"], policy="driver")).problems

"""The limits on what one input may ask for."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from internalize import InputError, Limits
from internalize.containers.budget import Budget
from internalize.containers.reader import Bytes
from internalize.model import NestedPath
from tests.support import samples
from tests.support.paths import GRID_FLAGGED, HIP
from tests.support.samples import GFX90A

CODE = (HIP / "main.gfx90a.co").read_bytes()


def nested(depth):
    data = CODE
    for _ in range(depth):
        data = samples.archive({"a.o": data})
    return data


@pytest.mark.parametrize(
    ("data", "option", "raised"),
    [
        (nested(17), "", "--max-depth 17"),
        (samples.ccob(samples.bundle({GFX90A: CODE})), "--max-decompressed 4K", "--max-decompressed 1M"),
        (samples.archive({f"{n}.o": CODE for n in range(5)}), "--max-count 4", "--max-count 5"),
    ],
    ids=["depth", "size", "count"],
)
def test_limits_are_stated_and_adjustable(cli, data, option, raised):
    Path("input").write_bytes(data)
    run = cli(f"check input --need counter {option}")
    assert run.code == 3
    assert f"raise {raised.split()[0]}" in run.err
    assert cli(f"check input --need counter {raised}").code == 0


@pytest.mark.parametrize(("stated", "message"), [(1 << 50, "--max-decompressed"), (1000, "more than the stated")])
def test_a_bomb_under_a_memory_cap(tmp_path, stated, message):
    (tmp_path / "bomb").write_bytes(samples.ccob(bytes(700 << 20), size=stated))
    done = samples.under_a_memory_cap("check", tmp_path / "bomb")
    assert done.returncode == 3
    assert message in done.stderr


def test_ordinary_work_fits_under_that_cap():
    assert samples.under_a_memory_cap("check", *GRID_FLAGGED).returncode == 1


def outcome(decompress, *arguments):
    try:
        return decompress(*arguments).all()
    except InputError as error:
        return "damaged" in error.cause or "truncated" in error.cause or error.cause


@given(st.binary(min_size=1).map(lambda b: b * 50), st.booleans(), st.sampled_from([0, 0, -1, 1]), st.data())
def test_a_zstd_frame_read_in_one_step_is_what_streaming_gives(contents, has_size, off_by, data):
    frame = samples.zstd.compress(contents, options={samples.zstd.CompressionParameter.content_size_flag: has_size})
    frame = data.draw(st.sampled_from([frame, frame + b"\0\0", frame[:-1], frame[:3], frame[1:]]))
    arguments = Bytes(frame, NestedPath("a")), "zstd", len(contents) + off_by
    streamed = outcome(lambda *a: Budget(Limits(), len(frame)).decompress_first(*a)[0], *arguments)
    assert outcome(Budget(Limits(), len(frame)).decompress, *arguments) == streamed
    assert streamed in (contents, True)

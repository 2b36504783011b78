"""The byte search for branches, against a look at every position."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from internalize.containers.reader import Bytes
from internalize.host.calls.aarch64 import AArch64
from internalize.host.calls.x86_64 import X86
from internalize.model import NestedPath

SIZE, BASE = 600_000, 1 << 21
NEAR_AN_EDGE = st.builds(lambda block, by: (block << 16) + 4 * by, st.integers(0, 9), st.integers(-3, 3))
PLACES = st.sets(st.one_of(NEAR_AN_EDGE, st.integers(0, SIZE // 4).map(lambda n: 4 * n)), min_size=1, max_size=8)
ENCODINGS = {
    X86: lambda at, target: struct.pack("<Bi", 0xE8, target - at - 5),
    AArch64: lambda at, target: struct.pack("<I", 0x94000000 | (target - at) >> 2 & 0x3FFFFFF),
}


@given(st.sampled_from(list(ENCODINGS)), PLACES, PLACES, st.sampled_from([0, BASE, 4 * BASE]))
def test_every_call_is_found(machine, places, targets, shift):
    code, planted, targets, end = bytearray(b"\x90" * SIZE), set(), sorted(t + shift + 16 for t in targets), 0
    for number, at in enumerate(sorted(places)):
        call = ENCODINGS[machine](BASE + at, target := targets[number % len(targets)])
        if end <= at <= SIZE - len(call):
            code[at : (end := at + len(call))] = call
            planted.add((BASE + end, target))
    assert set(machine.branches_to(Bytes(bytes(code), NestedPath("a")), BASE, set(targets))) == planted


@given(st.lists(st.sampled_from([b"\xe8", b"\xe9", b"\0", b"\xff", b"\x01"]), max_size=40), st.data())
def test_calls_that_overlap_are_all_found(pieces, data):
    code = b"".join(pieces)
    ends = [at + 5 for at in range(len(code) - 4) if code[at] in b"\xe8\xe9"]
    calls = {(BASE + end, BASE + end + struct.unpack_from("<i", code, end - 4)[0]) for end in ends}
    targets = {target for _, target in sorted(calls) if data.draw(st.booleans())}
    assert set(X86.branches_to(Bytes(code, NestedPath("a")), BASE, targets)) == {c for c in calls if c[1] in targets}

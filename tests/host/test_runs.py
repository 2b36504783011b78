"""The quick way through x86-64 call set-up, against a step through each disassembled instruction."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from internalize.containers.reader import Bytes
from internalize.errors import InputError
from internalize.host.calls.constant_tracker import ConstantTracker
from internalize.host.calls.x86_64 import X86, X86Windows
from internalize.model import NestedPath

START = 0x1000
GOT = {START + at: 0x9000 + at for at in range(0, 400, 3)}


def joined(*parts):
    choices = (st.sampled_from([bytes.fromhex(h) for h in p.split("|")]) if isinstance(p, str) else p for p in parts)
    return st.tuples(*choices).map(b"".join)


def byte(low=0, high=255, step=1):
    return st.sampled_from([bytes([value]) for value in range(low, high + 1, step)])


WORD = st.one_of(st.integers(-9, 99), st.integers(-(1 << 31), (1 << 31) - 1)).map(struct.Struct("<i").pack)
INSTRUCTIONS = st.one_of(
    joined("48|4c", "8b|8d|89", byte(0x05, 0x3D, 8), WORD),  # From or to [rip + disp32].
    *[joined("e8", WORD)] * 3,
    joined("6a", "00|01|ff"),
    joined("|40|41|44|45|48|49|4c|4d|66", "31|89", byte(0xC0)),
    joined("|45", "31", byte(0xC0, 0xFF, 9)),  # Of a register with itself.
    joined("|41", byte(0xB8, 0xBF), WORD),
    joined("|41", byte(0x50, 0x5F)),
    joined("4883", "c4|ec", "08|20|80"),
    joined("|48", "c7", "0424|442408|442420", WORD),
    joined("0f11|0f29|488b|4889", "0424|442408|442420"),
    joined("0f57c0|f30f1efa|482be0|90|c3|06"),  # With Windows' sub rsp, rax, and a byte that is no instruction.
    joined("74|eb", byte(0, 20)),
)


@pytest.mark.parametrize("convention", [X86, X86Windows])
@given(st.lists(INSTRUCTIONS, min_size=5, max_size=40), st.sampled_from([1, 1, 9]), st.booleans())
def test_a_run_gives_what_its_steps_give(convention, instructions, times, to_the_end):
    class Stepping(convention):
        follow_run = ConstantTracker.follow_run

    code = Bytes(b"".join(instructions) * times, NestedPath("a"))
    quick, full = convention(GOT), Stepping(GOT)
    until = (START + code.size) * to_the_end
    assert quick.sweep(code, START, until=until) == full.sweep(code, START, until=until)
    assert (quick.state, quick.globals) == (full.state, full.globals)


@pytest.mark.parametrize("rex", [b"", *(bytes([prefix]) for prefix in range(0x40, 0x50))])
@pytest.mark.parametrize("opcode", [0x31, 0x89])
def test_every_pair_of_registers(rex, opcode):
    quick, full = X86({}), X86({})
    names = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))]
    for modrm in range(0xC0, 0x100):
        # The pushes keep what the call would clobber.
        code = Bytes(rex + bytes([opcode, modrm]) + bytes.fromhex("5041524153e800000000"), NestedPath("a"))
        for machine in (quick, full):
            machine.sweep(Bytes(b"", code.origin), START, until=0)
            machine.state |= {name: n + 1 for n, name in enumerate(names)}
        size = quick.follow_run(code.all(), START)
        assert size == code.size or "sp" in next(full.decode(code.all(), START))[3]
        for at, length, mnemonic, operands in full.decode(code.head(size), START) if size else ():
            full.step(mnemonic, operands, at + length)
        assert (quick.state, quick._calls) == (full.state, full._calls)


def test_a_function_with_no_known_end_is_not_decoded_past_its_return():
    machine = X86({})
    assert (
        len(machine.sweep(Bytes(b"\xe8\0\0\0\0\xc3" + b"\x90" * 100_000, NestedPath("a")), START, until=START + 1)) == 1
    )
    assert machine.decoded < 10


def test_too_much_code_is_a_problem_and_no_partial_answer():
    machine = X86({})
    machine.allowance = 1000
    with pytest.raises(InputError, match="too much code"):
        machine.sweep(Bytes(b"\x90" * 2000, NestedPath("a")), START, until=START + 2000)

"""The quick ways through large tables, against plain ones."""

import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from internalize.containers.objects import elf
from internalize.containers.objects.elf_symbols import symbol_tables
from internalize.containers.reader import Bytes, map_file, occurrences
from internalize.host.elf.relative import RelativeRelocations
from internalize.model import NestedPath
from tests.support.paths import GRID, GRID_NEEDS

FEW_BYTES = st.lists(st.sampled_from(b"\0a\xff"), max_size=200).map(bytes)
with open(GRID / "app-normal", "rb") as program:
    SYMBOLS = [(s.name, s["st_value"]) for s in ELFFile(program).get_section_by_name(".symtab").iter_symbols()]


@given(FEW_BYTES, FEW_BYTES, st.integers(1, 9), st.integers(0, 40), st.integers(0, 210))
def test_a_search_finds_what_python_finds(before, data, length, start, stop):
    needle = data[len(data) // 2 :][:length] or b"a"
    window = Bytes(before + data + needle, NestedPath("a"), len(before), len(data))
    assert window.find(needle, start, stop) == data.find(needle, start, stop)
    every = [at for at in range(start, len(data)) if data[:stop].startswith(needle, at)]
    assert occurrences(window.view(), needle, start, stop) == every


@given(st.sampled_from([name for name, _ in SYMBOLS if name]), st.integers(0, 3), st.integers(1, 40))
def test_symbols_are_found_by_any_part_of_their_names(name, start, length):
    word = name[start : start + length] or name
    [table] = symbol_tables(elf.Elf(map_file(GRID / "app-normal")), elf.SHT_SYMTAB)
    assert [(s.name, s.st_value) for s in table.named(word)] == [row for row in SYMBOLS if word in row[0]]


@given(
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from([8, 8, 8, 1, 8 << 32]), st.integers(-9, 9)), max_size=9),
    st.booleans(),
)
def test_relative_relocations_are_searched_only_if_they_are_in_order(rows, as_linked):
    rows = sorted(rows, key=lambda row: (row[1] != 8, row[0])) if as_linked else rows
    table = RelativeRelocations(Bytes(b"".join(struct.pack("<QQq", *row) for row in rows), NestedPath("a")), 8)
    taken = rows[: len(table)]
    assert all(kind == 8 for _, kind, _ in taken)
    assert table.between(20, 70) == {address: addend for address, _, addend in taken if 20 <= address <= 70}
    assert not as_linked or len(table) == sum(kind == 8 for _, kind, _ in rows)


def test_the_order_of_relocations_does_not_matter(cli):
    data = bytearray((GRID / "app-normal").read_bytes())
    [table] = (s for s in elf.Elf(map_file(GRID / "app-normal")).sections if s.name == ".rela.dyn")
    rows = [data[at : at + 24] for at in range(table.sh_offset, table.sh_offset + table.sh_size, 24)]
    data[table.sh_offset : table.sh_offset + table.sh_size] = b"".join(reversed(rows))
    Path("app").write_bytes(data)
    assert cli("check app").needs("host") == GRID_NEEDS

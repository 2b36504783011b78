"""What is read of bitcode without LLVM."""

from internalize.ir.bitstream import find_bodies, likely_exported
from tests.support import tools
from tests.support.generator import HEADER


@tools.needs_llvm()
def test_the_symbol_table_says_which_bodies_are_exported(tmp_path):
    kinds = ["hidden", "protected", "internal", "", "weak hidden", "weak"]
    functions = (f"declare void @d{n}()\ndefine {kind} void @f{n}() {{\nret void\n}}\n" for n, kind in enumerate(kinds))
    (tmp_path / "a.ll").write_text(HEADER + "@v = global i32 0\n" + "".join(functions))
    tools.run("llvm-as", tmp_path / "a.ll")
    bitcode = (tmp_path / "a.bc").read_bytes()
    bodies = find_bodies(bitcode)
    assert likely_exported(bodies, bitcode) == [bodies[1], bodies[3], bodies[5]]
    assert likely_exported(bodies, bitcode[: bodies[-1].start + bodies[-1].size]) == []

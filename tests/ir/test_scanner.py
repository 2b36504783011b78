"""Functions that differ only in their names are scanned once. That must give what scanning each gives."""

from hypothesis import given
from hypothesis import strategies as st

from internalize.ir.scanner import scan

SHARED = "@v = global i32 0\n@w = global i32 0\n$group = comdat any\n"
FUNCTION = st.tuples(
    st.sampled_from(["void", "internal void", "hidden amdgpu_kernel void"]),
    st.sampled_from(["f{}", "{}", '"a(@{}"']),
    st.sampled_from(["", " unnamed_addr", " comdat", " comdat($group)", ' section "s"', " prefix ptr @v"]),
    st.sampled_from(["", "unreachable", "ret void", "store i32 0, ptr @w\n  ret void"]),
)


def printed(number, lead, name, after, body):
    header = f"{lead} @{name.format(number)}(){after}"
    return f"\n; Function Attrs: cold\ndefine {header} {{\n  {body}\n}}\n" if body else f"declare {header}\n"


def functions(text):
    symbols = scan(SHARED + text, "a.ll").symbols.values()
    return [s._replace(code=[code[1:] for code in s.code]) for s in symbols if s.kind == "function"]


@given(st.lists(FUNCTION, min_size=1, max_size=4))
def test_a_function_reads_the_same_alone_and_among_its_like(kinds):
    texts = [printed(number, *kind) for number, kind in enumerate(kinds * 2)]
    together = functions("".join(texts))
    assert len(together) == len(texts)
    assert together == [symbol for text in texts for symbol in functions(text)]

"""The quick ways through PTX, against a reading of one character at a time."""

import re
from collections import Counter
from itertools import accumulate

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from internalize.containers.reader import Bytes
from internalize.device import ptx, ptx_text
from internalize.errors import InputError
from internalize.model import NestedPath

COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.S)
PLAIN = ["{", "}", "{}", "{a}", '"', '"a"', '"{"', "\n", "\r\n", "\r", "a", "é", " "]
TEXTS = st.one_of(
    st.lists(st.sampled_from(pieces)).map("".join) for pieces in (PLAIN, [*PLAIN, "//", "/*", "*/", "/"])
) | st.text("{}a")


def saved(text, encoding="utf-8"):
    return Bytes(text.encode(encoding), NestedPath("a.ptx"))


def plain_code(text):
    return COMMENT_OR_STRING.sub(" ", re.sub(r"\r\n?", "\n", text))


@given(TEXTS)
def test_comments_and_strings_are_dropped(text):
    assert ptx_text.code(saved(text)) == plain_code(text)


@given(TEXTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16-be"]))
@example('"{\n}"', "utf-8")
@example('"{\r}"', "utf-8")
def test_bodies_are_skipped(text, encoding):
    text = f".version 8.0\n{text};"
    code = plain_code(text)
    depths = [0, *accumulate((c == "{") - (c == "}") for c in code)]
    if min(depths) < 0 or depths[-1]:
        with pytest.raises(InputError, match="braces do not match"):
            ptx_text.top_level(saved(text, encoding))
    else:
        outside = "".join(c for c, *at in zip(code, depths, depths[1:], strict=False) if 0 in at)
        assert ptx_text.top_level(saved(text, encoding)) == outside


@given(st.text('ab_$%1é ,./"\n'), st.sets(st.text("ab_$%", min_size=1, max_size=3)))
@example("a ab ba $a a$ a,a.a // a", {"a", "ab", "$a"})
def test_a_name_is_mentioned_only_as_a_whole_word(text, names):
    words = re.findall(r"[\w$%]+", plain_code(text))
    assert ptx_text.mentions(saved(text), names) == Counter(word for word in words if word in names)


@given(st.lists(st.sampled_from([".entry", ".func", ".extern .func"])), st.data())
def test_a_body_belongs_to_the_function_just_before_it(keywords, data):
    ends = [data.draw(st.sampled_from([";", "{ ret; }", ".noreturn {}"])) for _ in keywords]
    lines = [
        f"{keyword} f{n}(.param .b8 p) {end}\n" for n, (keyword, end) in enumerate(zip(keywords, ends, strict=True))
    ]
    image = ptx.read(saved(".version 8.0\n.target sm_80\n" + "".join(lines)))
    assert image.local.keys() == {f"f{n}" for n, line in enumerate(lines) if "{" in line and "extern" not in line}

"""A quick share of the seeds of tests/support/laws.py."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import laws, tools

pytestmark = tools.needs_llvm()


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return laws.build_parts(tmp_path_factory.mktemp("parts"))


@pytest.mark.parametrize("law", laws.LAWS)
@settings(max_examples=40)
@given(seed=st.integers(0, 10**9))
def test_law(parts, law, seed):
    laws.holds(law, seed, parts)

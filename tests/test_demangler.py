"""Names that could demangle to gigabytes go to a worker."""

import time

from internalize.base.names import demangle


def doubling(levels):
    """f(p<int, int>, p<p<int, int>, p<int, int>>, ...), in which each parameter is twice as long as the last."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1pIiiE" + "".join(f"S_IS{digits[at]}_S{digits[at]}_E" for at in range(levels))


def test_a_name_that_doubles_stays_mangled_and_the_next_is_still_answered():
    assert demangle(doubling(35)) == doubling(35)
    assert demangle(doubling(8)).count("int") == 2**10 - 2


def test_the_worker_is_started_again_after_it_has_ended_by_itself():
    assert demangle(doubling(9)).startswith("f(p<int, int>, ")
    time.sleep(1.2)
    assert demangle(doubling(10)).startswith("f(p<int, int>, ")

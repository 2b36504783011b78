"""Device links."""

import internalize
from internalize.options import Limits
from internalize.programs.links import DeviceLink
from tests.support import samples


def test_the_link_around_a_name_has_every_file_that_can_affect_it():
    def module(defines, uses=None):
        body = f"@{defines} = global ptr {f'@{uses}' if uses else 'null'}\n"
        return internalize.parse_ir(samples.HEADER + body + (f"@{uses} = external global ptr" if uses else ""), defines)

    modules = [
        module("needed", "below"),
        module("below"),
        module("user", "needed"),
        module("far", "user"),
        module("apart"),
    ]
    link = DeviceLink.of(modules, (), Limits())
    assert link.around({"needed"}).defined == {"needed", "below", "user", "far"}
    assert link.around({"absent"}) is link

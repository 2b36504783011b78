"""The tables of processors, products and releases, beside the real tools' own lists."""

import re

import pytest

from internalize.gpus.parse import product_in
from internalize.gpus.processors import PROCESSORS
from internalize.gpus.runtimes import Release, RuntimeFeature
from tests.pretend_gpu import devices, rig
from tests.support import pci_ids, tools

AMD = [name for name, row in PROCESSORS.items() if row.vendor == "amd" and re.fullmatch(r"gfx\w+", name)]


@tools.needs_llvm()
@pytest.mark.parametrize(("triple", "pattern"), [("amdgcn", r"gfx[-\w]+"), ("nvptx64", r"sm_(?:[5-9]\d|1\d\d)(?= )")])
def test_every_processor_of_llc_has_a_row(triple, pattern):
    said = tools.run("llc", f"-mtriple={triple}", "-mcpu=help").stderr.partition("Available features")[0]
    listed = set(re.findall(rf"(?m)^  ({pattern})", said))
    assert (len(listed) > 10, listed - set(PROCESSORS)) == (True, set())


@tools.needs(pci_ids.PCI_IDS)
def test_no_product_disagrees_with_the_pci_id_repository():
    answers = {name: (product_in(name), real) for name, real in pci_ids.products().items()}
    known = {name: pair for name, pair in answers.items() if pair[0]}
    assert {name: pair for name, pair in known.items() if pair[0] != pair[1]} == {}
    assert len(known) > 0.8 * len(answers)


@rig.needs_runtimes
@pytest.mark.parametrize("release", rig.PINNED)
def test_a_release_has_the_gpus_that_its_runtime_lists(release):
    claims = {gpu: RuntimeFeature("rocm", "gpu", gpu).is_in(Release.of(f"rocm-{release}")) for gpu in AMD}
    known = {gpu: claim for gpu, claim in claims.items() if claim is not None}
    assert {gpu: bool(devices.visible(release, [gpu])[0]) for gpu in known} == known

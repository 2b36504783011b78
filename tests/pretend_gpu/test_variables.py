"""Generated values of the variables that hide or rename GPUs, on the real HIP and on ROCr, which libomptarget asks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from internalize.gpus.machine import Machine
from internalize.gpus.runtimes import Release
from internalize.gpus.targets import Gpu
from internalize.gpus.visibility import Device

from . import devices, rig

pytestmark = rig.needs_runtimes
GPUS = ["gfx1030", "gfx1031", "gfx1032"]
UUIDS = [f"GPU-{at:016x}" for at in (1, 2, 3)]
ENTRIES = ["0", "1", "2", "0", "1", "2", "3", "-1", "", " 1", "1 ", "01", "+2", "0x1", "1.0", "all", "GPU-", *UUIDS]
LISTS = st.lists(st.sampled_from(ENTRIES), min_size=1, max_size=4).map(",".join)
VERSIONS = st.sampled_from(["10.3.0", "10.3.2", "", "10.3", "10.3.0.0", "gfx1030", " 10.3.0", "10.3.0 ", "99.0.0"])
VARIABLES = st.fixed_dictionaries(
    {},
    optional={f"{layer}_VISIBLE_DEVICES": LISTS for layer in ("ROCR", "HIP", "CUDA")}
    | {"HSA_OVERRIDE_GFX_VERSION": st.just("10.3.0") | VERSIONS},
)


@pytest.mark.parametrize("release", rig.PINNED)
@settings(max_examples=150)
@given(VARIABLES)
def test_each_runtime_sees_the_gpus_that_we_say(release, variables):
    listed = tuple(Device(Gpu(gpu), uuid) for gpu, uuid in zip(GPUS, UUIDS, strict=True))
    machine = Machine(listed, "", (Release.of(f"rocm-{release}"),), tuple(variables.items()))
    views = (machine.view(["amd"], uses_hip=uses_hip) for uses_hip in (True, False))
    ours = tuple([UUIDS.index(device.uuid) for device in view.devices] for view in views)
    assert ours == devices.visible(release, GPUS, **variables)

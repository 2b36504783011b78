"""Which GPUs the real HIP and ROCr show a program."""

import functools
import re
import subprocess

from . import rig

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <dlfcn.h>
#define CALL(name, ...) ((int (*)())dlsym(RTLD_DEFAULT, name))(__VA_ARGS__)
static int agent(unsigned long handle, void *unused) {
  int type, location;
  CALL("hsa_agent_get_info", handle, 17, &type);
  if (type == 1 && !CALL("hsa_agent_get_info", handle, 0xA006, &location)) printf("HSA %d\n", location >> 8);
  return 0;
}
int main(void) {
  int count = 0, bus;
  char id[64];
  CALL("hipGetDeviceCount", &count);
  for (int at = 0; at < count; at++)
    if (!CALL("hipDeviceGetPCIBusId", id, 64, at) && sscanf(id, "%*x:%x", &bus)) printf("HIP %d\n", bus);
  if (!CALL("hsa_init", 0)) CALL("hsa_iterate_agents", agent, 0);
  return 0;
}
"""


@functools.cache
def _program():
    path = rig.built("nogpu") + ".devices"
    subprocess.run(["cc", "-std=gnu17", "-xc", "-", "-o", path, "-ldl"], input=SOURCE, text=True, check=True)
    return path


def visible(release, gpus, **variables):
    """The positions of the GPUs that HIP shows, and of those that ROCr shows."""
    said = rig.run(release, gpus, _program(), **variables).stdout
    return tuple([int(bus) - 1 for bus in re.findall(rf"(?m)^{layer} (\d+)", said)] for layer in ("HIP", "HSA"))

"""Holds `diagnose` to the known causes of real failing runs.

    python -m tests.pretend_gpu.causes [--first SEED] [--seeds N]

Each seed gives one run of each kind of fault, under one of the releases in $RUNTIMES.
"""

import argparse
import contextlib
import tempfile
from collections import Counter
from pathlib import Path

import internalize

from . import faults, programs, rig


def is_right(kind, cause):
    known = faults.KINDS[kind]
    return cause.rule in known.rules and known.words in cause.why + cause.fix


def judged(job):
    """What holds of the answers with the machine, and from the log alone."""
    _, log = job.run()
    Path("run.log").write_text(log)
    Path("node.txt").write_text(programs.rocminfo(job.gpus))
    machine = internalize.Options(machine=["node.txt"], runtime=[f"rocm-{job.release}", "libomptarget-22"])
    told, alone = (internalize.diagnose("run.log", job.inputs, o) for o in (machine, internalize.Options()))
    confirmed = [c for d in (*told.diagnoses, *alone.diagnoses) for c in d.causes if c.certainty == "confirmed"]

    def among(report, count):
        return bool(report.diagnoses) and all(
            any(is_right(job.kind, cause) for cause in diagnosis.causes[:count]) for diagnosis in report.diagnoses
        )

    return {
        "first with the machine": among(told, 1) and told.exit_code == 1,
        "among three from the log alone": among(alone, 3) and alone.exit_code != 0,
        "never wrongly confirmed": all(is_right(job.kind, cause) for cause in confirmed),
    }, {
        "confirmed with the machine": any(d.causes[0].certainty == "confirmed" for d in told.diagnoses),
        "first from the log alone": among(alone, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    live, count, has_failed = [r for r in (*rig.PINNED, *rig.RECORDED) if (rig.RUNTIMES / r).is_dir()], Counter(), False
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed in range(given.first, given.first + given.seeds):
            for kind in faults.KINDS:
                required, more = judged(job := faults.build(kind, seed, live))
                count.update({"runs": 1, **required, **more})
                for what in (what for what, holds in required.items() if not holds):
                    print(f"{kind}, seed {seed}, ROCm {job.release}: not {what}", flush=True)
                    has_failed = True
    print(", ".join(f"{number} {what}" for what, number in count.items()))
    return int(has_failed)


if __name__ == "__main__":
    raise SystemExit(main())

"""`run`: starts a job, and diagnoses it from what it really loaded."""

from __future__ import annotations

import io
import os
import re
import signal
from collections.abc import Sequence
from dataclasses import replace

from ..base.names import listing
from ..containers.file_system import Folder
from ..diagnosis.answers import deployment_with, worth_answering
from ..diagnosis.logs import Log, log_in
from ..diagnosis.messages import LoggedFailure
from ..diagnosis.symptoms import Symptom
from ..errors import InputError, InternalizeError, attempt
from ..facts.exemptions import Exemption
from ..gpus.here import variables
from ..gpus.machine import Machine
from ..inputs.libraries import has_device_code, release_of
from ..inputs.machines import HERE, Deployment, deployment_of
from ..inputs.outcomes import Unchecked
from ..jobs.launch import NOT_EXECUTABLE, NOT_FOUND, Ending, launch
from ..jobs.trace import Trace, Tracer
from ..jobs.transcript import Transcript
from ..options import Options
from ..results import Diagnosis, JobResult, Problem, Report
from .command import GATE_FORMATS, Argument, Command
from .diagnosing import Inquiry, from_log_alone
from .report_builder import ReportBuilder

_OUTPUT = "the job's output"
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL)
_GPU_RUNTIME = re.compile(r"lib(?:amdhip64|hsa-runtime64|omptarget|cuda|cudart|sycl)[-.]")
_UNSEEN = "could not see what was loaded, since a static or set-uid program, `env -i` or your own LD_DEBUG hides that"
_LAUNCHERS = ("srun", "mpirun", "mpiexec")


def run(command: Sequence[str], options: Options) -> Report:
    """Whatever goes wrong afterwards, the report has the job's status."""
    if options.machine:
        deployment_of(options)  # A wrong option is refused before the job has cost anything.
    transcript, tracer = Transcript(), Tracer(os.environ)
    # At this level HIP prints only errors.
    environment = {"AMD_LOG_LEVEL": "1", **os.environ, **tracer.variables}
    try:
        ending = launch(command, environment, transcript)
    except OSError as error:
        status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        return _unfinished(Ending(status), Problem(command[0], f"cannot start it: {error.strerror}"))
    try:
        return _Aftermath(command, ending, tracer.collect(), transcript, options).report()
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("INTERNALIZE_TRACEBACK") and not isinstance(error, InternalizeError):
            raise
        return _unfinished(ending, Problem("", f"the job was not diagnosed: {str(error) or type(error).__name__}"))


def _unfinished(ending: Ending, problem: Problem) -> Report:
    job = JobResult(ending.status, ending.signal, None)
    return Report(command=COMMAND.name, job=job, problems=(problem,))


class _Aftermath:
    def __init__(
        self, command: Sequence[str], ending: Ending, trace: Trace, transcript: Transcript, options: Options
    ) -> None:
        self._command, self._ending, self._trace = command, ending, trace
        self._log = _log_of(transcript, ending, options)
        loaded = [*trace.programs, *trace.libraries]
        self._runtimes = [path for path in loaded if _GPU_RUNTIME.match(os.path.basename(path))]
        self._files = [path for path in loaded if not Exemption.RUNTIME_LIBRARY.covers(os.path.basename(path))]
        if trace.has_gaps:  # The command line still names some of what ran.
            self._files += (os.path.realpath(word) for word in command if _has_device_code(word))
        stated = {
            release.runtime
            for machine in deployment_of(replace(options, machine=())).machines
            for release in machine.releases
        }
        releases = (str(r) for r in map(release_of, self._runtimes) if r and r.runtime not in stated)
        self._options = replace(options, runtime=[*options.runtime, *dict.fromkeys(releases)])
        self._report = ReportBuilder(COMMAND, self._options)

    def report(self) -> Report:
        ending, report = self._ending, self._report
        with_code = list(filter(_has_device_code, dict.fromkeys(self._files)))
        loaded = None if self._trace.has_gaps and not self._runtimes else (*with_code, *self._runtimes)
        job = JobResult(ending.status, ending.signal, loaded, (), tuple(self._options.runtime), _variables())
        has_messages = any(not failure.is_hint for failure in worth_answering(self._log.failures))
        if has_messages or (ending.status and not ending.was_stopped):
            deployment = self._deployment()
            diagnoses = self._diagnose(deployment, has_code=bool(with_code))
            is_broken = any(diagnosis.confirmed for diagnosis in diagnoses)
        elif not ending.status and (programs := _may_fail_in_silence(with_code)):
            deployment = self._deployment()
            diagnoses = Inquiry(report, self._log._replace(failures=[]), programs, deployment).conclude()
            is_broken = deployment.has_machine and any(fault.is_error for fault in report.faults)
        else:
            return report.build(job=job)
        job = job._replace(gpus=tuple(map(str, deployment.gpus)), has_silent_fault=is_broken and not ending.status)
        return report.build(job=job, diagnoses=diagnoses)

    def _diagnose(self, deployment: Deployment, *, has_code: bool) -> tuple[Diagnosis, ...]:
        self._report.add(self._gaps())
        if (logged := self._logged_files()) or has_code:
            return Inquiry(self._report, self._log, [*dict.fromkeys((*self._files, *logged))], deployment).conclude()
        return from_log_alone(self._report, self._log, deployment) if worth_answering(self._log.failures) else ()

    def _logged_files(self) -> list[str]:
        """Code objects that the job opened itself, which ld.so knows nothing of."""
        paths = (*(failure.file for failure in self._log.failures), *self._log.clues.libraries)
        return [os.path.realpath(path) for path in paths if os.path.isfile(path) and ".so" not in path[-12:]]

    def _deployment(self) -> Deployment:
        options = self._options
        found = attempt("", lambda: deployment_with(self._log, replace(options, machine=options.machine or [HERE])))
        if isinstance(found, InputError):
            self._report.notes.append(found.cause.partition("; save")[0] + "; --machine FILE describes the job's GPUs")
            found = deployment_with(self._log, options)
        path = (("LD_LIBRARY_PATH", self._trace.library_path),)
        machines = [
            replace(m, variables=(*m.variables, *path)) if isinstance(m, Machine) else m for m in found.machines
        ]
        return found._replace(machines=machines)

    def _gaps(self) -> list[Unchecked | str]:
        trace, name = self._trace, os.path.basename(self._command[0])
        gaps: list[Unchecked | str] = [Unchecked("", _UNSEEN)] if trace.has_gaps else []
        if trace.lost:
            gaps.append(Unchecked(listing(list(trace.lost)), "the job loaded this from a folder that is not known"))
        if name in _LAUNCHERS:
            gaps.append(f"only this node was seen; put the tool inside, as in `{name} internalize run -- COMMAND`")
        return gaps


def _has_device_code(path: str, *, only_openmp: bool = False) -> bool:
    return has_device_code(Folder("/").read(os.path.abspath(path)), only_openmp=only_openmp)


def _may_fail_in_silence(files: Sequence[str]) -> list[str]:
    """libomptarget falls back to the host with no message, and runs a kernel that has lost its environment."""
    is_off = os.environ.get("OMP_TARGET_OFFLOAD", "").lower() == "disabled"
    return [path for path in files if not is_off and _has_device_code(path, only_openmp=True)]


def _variables() -> dict[str, str]:
    return variables() | {name: os.environ[name] for name in ("OMP_TARGET_OFFLOAD",) if name in os.environ}


def _log_of(transcript: Transcript, ending: Ending, options: Options) -> Log:
    # A job may print anything, and its first bytes must not pass for a file's magic number.
    text = transcript.text()
    log = log_in(io.BytesIO(b"    " + text), _OUTPUT, options)
    failures = [replace(failure, line=transcript.real_line(failure.line)) for failure in log.failures]
    crash = next((each for each in _CRASHES if ending.status == 128 + each), None)
    if crash and not any(failure.symptom is Symptom.CRASH for failure in failures):
        last = transcript.real_line(text.count(b"\n") + 1)
        failures.append(LoggedFailure(None, "any", last, signal.strsignal(crash) or crash.name, Symptom.CRASH))
    return log._replace(failures=failures)


COMMAND = Command(
    "run", lambda given, options: run(given.job, options),
    ("-- python train.py", "--save job.json -- ./app input.dat", "-o report.txt -- ./launch.sh"),
    (Argument("--save", metavar="FILE", help="write a record that `diagnose --record` reads on any machine"),),
    "-- COMMAND...", ("read", "gate"), GATE_FORMATS, "diagnoses", starts_job=True,
)  # fmt: skip

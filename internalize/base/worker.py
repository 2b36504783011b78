"""Runs a function in a forked process, so that LLVM's aborts, options and stderr stay there."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import os
import pickle
import resource
import selectors
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, NoReturn, Protocol, TextIO, TypeVar, cast

from ..errors import InputError, InternalizeError
from .fork_lock import waiting

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
_BAD_INPUT = "damaged or invalid IR: LLVM stopped"
_STDERR_KEPT = 1 << 16


class WorkerLimits(Protocol):
    @property
    def timeout(self) -> int: ...
    @property
    def max_memory(self) -> int: ...


class Task(NamedTuple, Generic[T]):
    origin: str
    """The file to name in the error if the worker dies."""
    run: Callable[[], T]
    on_crash: str = _BAD_INPUT
    """What it most likely means if the worker crashes."""


@dataclass
class _Child:
    origin: str
    on_crash: str
    pid: int
    result_fd: int
    open_fds: set[int]
    result: list[bytes] = field(default_factory=list)
    stderr: bytes = b""
    started: float = field(default_factory=time.monotonic)


def isolated(origin: str, run: Callable[[], T], limits: WorkerLimits, on_crash: str = _BAD_INPUT) -> T:
    [result] = run_all([Task(origin, run, on_crash)], limits, jobs=1)
    if isinstance(result, InputError):
        raise result
    return result


def run_all(tasks: Iterable[Task[T]], limits: WorkerLimits, jobs: int) -> Iterator[T | InputError]:
    """Each task's result or its failure, in order, from at most `jobs` workers at a time."""
    with closing(Pool[T](limits, jobs)) as pool:
        for task in tasks:
            pool.start(task)
            while pool.has_result():
                yield pool.next_result()
        while pool:
            yield pool.next_result()


class Pool(Generic[T]):
    """Workers that run while the caller goes on. Closing it ends those that are left."""

    def __init__(self, limits: WorkerLimits, jobs: int) -> None:
        self.jobs = jobs
        self._limits = limits
        self._started: deque[_Child] = deque()
        self._selector = selectors.DefaultSelector()

    def __len__(self) -> int:
        return len(self._started)

    def start(self, task: Task[T]) -> None:
        """Waits until fewer than `jobs` are running."""
        while sum(bool(child.open_fds) for child in self._started) >= self.jobs:
            _receive(self._selector)
        self._started.append(child := _start(task, self._limits))
        for fd in child.open_fds:
            self._selector.register(fd, selectors.EVENT_READ, child)

    def has_result(self) -> bool:
        return bool(self._started) and not self._started[0].open_fds

    def next_result(self) -> T | InputError:
        """Waits for the oldest task."""
        while self._started[0].open_fds:
            _receive(self._selector)
        return cast("T | InputError", _finish(self._started.popleft(), self._limits))

    def close(self) -> None:
        for child in self._started:
            if child.open_fds:
                with suppress(ProcessLookupError):
                    os.kill(child.pid, signal.SIGKILL)
            _wait(child)
            for fd in child.open_fds:
                os.close(fd)
        self._started.clear()
        self._selector.close()


class Server:
    """A worker that answers one line of text after another, for work that is too small to fork for each time.

    It has a second and 256 MB for each answer, and ends by itself after a second with no question.
    """

    def __init__(self, answer: Callable[[str], str]) -> None:
        self._answer = answer
        self._pool = Pool[None](_Unlimited(), jobs=1)
        self._stream: TextIO | None = None
        self.failures = 0

    def ask(self, question: str) -> str:
        if not (reply := self._exchange(question)):
            self._restart()
            reply = self._exchange(question)
        if not reply:
            self.failures += 1
            raise InputError("", "the worker stopped")
        return reply[:-1]

    def _exchange(self, question: str) -> str:
        with suppress(OSError):
            if self._stream:
                os.write(self._stream.fileno(), f"{question}\n".encode())
                return self._stream.readline()
        return ""

    def _restart(self) -> None:
        import socket

        self._pool.close()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._pool, self._stream = Pool(_Unlimited(), jobs=1), ours.makefile()
            self._pool.start(Task("", lambda: self._serve(theirs.makefile("rw"))))

    def _serve(self, stream: TextIO) -> None:
        with suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + (256 << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        while question := stream.readline():
            signal.alarm(1)
            stream.write(self._answer(question[:-1]) + "\n")
            stream.flush()


class _Unlimited(NamedTuple):
    timeout: int = 0
    max_memory: int = 0


def _start(task: Task[T], limits: WorkerLimits) -> _Child:
    parent = os.getpid()
    fds: list[int] = []
    try:
        fds += os.pipe()
        fds += os.pipe()
        with _llvm_lock():
            pid = os.fork()
    except OSError as error:
        for fd in fds:
            os.close(fd)
        raise InputError(task.origin, f"cannot start a worker process: {error.strerror}") from None
    result, result_end, stderr, stderr_end = fds
    if pid == 0:
        _serve(task, limits, parent, result_end, stderr_end)
    os.close(result_end)
    os.close(stderr_end)
    return _Child(task.origin, task.on_crash, pid, result, {result, stderr})


def _llvm_lock() -> AbstractContextManager[object]:
    """The program's own threads may be using llvmlite too, as Numba's do."""
    library = getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None)
    return getattr(library, "_lock", nullcontext())


def _serve(task: Task[T], limits: WorkerLimits, parent: int, result_fd: int, stderr_fd: int) -> NoReturn:
    try:
        os.dup2(stderr_fd, 1)
        os.dup2(stderr_fd, 2)
        _confine(limits, parent)
        try:
            message = pickle.dumps(task.run(), pickle.HIGHEST_PROTOCOL)
        except InternalizeError as error:
            message = pickle.dumps(error)
        except MemoryError:
            message = pickle.dumps(InputError(task.origin, "the worker ran out of memory"))
        except Exception as error:
            cause = f"the worker failed: {type(error).__name__}: {error}"
            message = pickle.dumps(InputError(task.origin, cause))
        with open(result_fd, "wb") as pipe:
            pipe.write(message)
        os._exit(0)
    finally:
        os._exit(1)


def _confine(limits: WorkerLimits, parent: int) -> None:
    gc.disable()  # A collection would touch, and so copy, every page of the parent.
    faulthandler.disable()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    # The default actions end the process even while it is inside LLVM.
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    signal.alarm(limits.timeout)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if limits.max_memory:
        with suppress(ValueError):  # A tighter limit is already in force.
            resource.setrlimit(resource.RLIMIT_AS, (limits.max_memory, limits.max_memory))


def _receive(selector: selectors.BaseSelector) -> None:
    with waiting():
        ready = selector.select()
    for key, _ in ready:
        child: _Child = key.data
        chunk = os.read(key.fd, 1 << 20)
        if not chunk:
            selector.unregister(key.fd)
            child.open_fds.remove(key.fd)
            os.close(key.fd)
        elif key.fd == child.result_fd:
            child.result.append(chunk)
        else:
            child.stderr = (child.stderr + chunk)[-_STDERR_KEPT:]


def _wait(child: _Child) -> int | None:
    """None if the program ignores SIGCHLD, so that the system keeps no exit status."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
    except ChildProcessError:
        return None


def _finish(child: _Child, limits: WorkerLimits) -> object:
    status = _wait(child)
    try:
        result = pickle.loads(b"" if status else b"".join(child.result))
    except (EOFError, pickle.UnpicklingError):
        return InputError(child.origin, _cause_of_death(status, child, limits))
    if isinstance(result, InternalizeError) and not isinstance(result, InputError):
        raise result
    return result


def _cause_of_death(status: int | None, child: _Child, limits: WorkerLimits) -> str:
    stderr = child.stderr
    if status == -signal.SIGALRM or (status is None and 0 < limits.timeout <= time.monotonic() - child.started):
        return f"the worker did not finish in {limits.timeout} s (raise --timeout)"
    if any(sign in stderr for sign in (b"out of memory", b"bad_alloc", b"cannot allocate memory")):
        return "the worker ran out of memory; the input is damaged or too large (see --max-memory)"
    if status == -signal.SIGKILL:
        return "the worker was killed, probably for lack of memory"
    lines = [line.strip() for line in stderr.decode(errors="replace").splitlines() if line.strip()]
    said = "; ".join(dict.fromkeys(lines[:1] + lines[-1:]))[:400]
    how = "no exit status" if status is None else signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"{child.on_crash} ({how})" + (f": {said}" if said else "")

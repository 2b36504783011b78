"""Runs a command as if nothing stood between it and its caller."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .transcript import Transcript

_CHUNK, _LONGEST_LINE = 1 << 20, 1 << 16
_PASSED_ON = {
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM,
    signal.SIGXCPU,
}  # fmt: skip
NOT_FOUND, NOT_EXECUTABLE = 127, 126


class Ending(NamedTuple):
    status: int
    signal: str | None = None
    was_stopped: bool = False
    """Somebody else told it to end."""


class _Relay:
    """Copies one of the job's outputs to ours. A terminal stays a terminal, so that the job buffers as it would."""

    def __init__(self, ours: int) -> None:
        self.ours, self.rest = ours, b""
        self.source, self.jobs_end = os.openpty() if os.isatty(ours) else os.pipe()
        with contextlib.suppress(OSError, AttributeError, termios.error):
            if os.isatty(ours):
                tty.setraw(self.jobs_end)  # Our own terminal does the translating.
                self.resize()
            else:
                fcntl.fcntl(self.source, fcntl.F_SETPIPE_SZ, _CHUNK)

    def resize(self) -> None:
        with contextlib.suppress(OSError, termios.error):
            termios.tcsetwinsize(self.source, termios.tcgetwinsize(self.ours))

    def copy(self, transcript: Transcript | None) -> int:
        """One read's worth. Returns 0 once either end is closed, and the job then gets SIGPIPE as it would have."""
        data = b""
        with contextlib.suppress(OSError):
            data = os.read(self.source, _CHUNK)
        is_written = self._write(data)
        if transcript:
            lines, newline, self.rest = (self.rest + data).rpartition(b"\n")
            if not data or len(self.rest) > _LONGEST_LINE:
                lines, newline, self.rest = lines + newline, self.rest and self.rest + b"\n", b""
            transcript.add(lines + newline)
        if not (data and is_written):
            os.close(self.source)
            self.source = -1
        return len(data) if is_written else 0

    def _write(self, data: bytes) -> bool:
        left = memoryview(data)
        while left:
            try:
                left = left[os.write(self.ours, left) :]
            except BlockingIOError:
                select.select([], [self.ours], [])
            except OSError:
                return False
        return True


def _ready(relays: Sequence[_Relay], more: Sequence[int], timeout: float | None) -> tuple[list[_Relay], bool]:
    poll = select.poll()
    for number in (*(relay.source for relay in relays if relay.source >= 0), *more):
        poll.register(number, select.POLLIN)
    ready = {number for number, _ in poll.poll(timeout)}
    return [relay for relay in relays if relay.source in ready], not ready.isdisjoint(more)


def _relay(relays: Sequence[_Relay], transcript: Transcript, has_ended: int) -> None:
    is_over = False
    while not is_over:
        ready, is_over = _ready(relays, [has_ended], None)
        for relay in ready:
            relay.copy(transcript)
    for relay in relays:  # No more than a pipe can hold is the job's own. The rest is from what it left running.
        left = 2 * _CHUNK
        while left > 0 and _ready([relay], (), 0)[0]:
            left -= relay.copy(transcript)
        transcript.add(relay.rest and relay.rest + b"\n")


def _relay_in_background(relays: Sequence[_Relay]) -> None:
    """The job may have left processes that still write."""
    if any(relay.source >= 0 for relay in relays) and not os.fork():
        try:
            while any(relay.source >= 0 for relay in relays):
                for relay in _ready(relays, (), None)[0]:
                    relay.copy(None)
        finally:
            os._exit(0)
    for relay in (relay for relay in relays if relay.source >= 0):
        os.close(relay.source)


def launch(command: Sequence[str], environment: Mapping[str, str], transcript: Transcript) -> Ending:
    """Raises OSError if the command cannot be started."""
    # With one pipe for both, their lines keep their order.
    relays = [_Relay(1)] if os.path.sameopenfile(1, 2) else [_Relay(1), _Relay(2)]
    outputs = [(os.POSIX_SPAWN_DUP2, relays[0].jobs_end, 1), (os.POSIX_SPAWN_DUP2, relays[-1].jobs_end, 2)]
    awaited = {*_PASSED_ON, signal.SIGCHLD, signal.SIGWINCH}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    has_ended, says_ended = os.pipe()
    thread = threading.Thread(target=_relay, args=(relays, transcript, has_ended))
    thread.start()
    try:
        try:
            by_python = (signal.SIGPIPE, signal.SIGXFSZ)  # It ignores these.
            pid = os.posix_spawnp(
                command[0], list(command), environment, file_actions=outputs, setsigmask=mask, setsigdef=by_python
            )
        finally:
            for relay in relays:
                os.close(relay.jobs_end)
        return _wait(pid, awaited, relays)
    finally:
        os.close(says_ended)
        thread.join()
        os.close(has_ended)
        _relay_in_background(relays)
        while signal.sigtimedwait(awaited, 0):  # One that came with the job's end must not end us too.
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait(pid: int, awaited: set[signal.Signals], relays: Sequence[_Relay]) -> Ending:
    was_stopped = False
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        info = signal.sigwaitinfo(awaited)
        if info.si_signo == signal.SIGWINCH:
            for relay in relays:
                relay.resize()
        elif info.si_signo in _PASSED_ON:
            was_stopped |= info.si_signo in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if info.si_pid or info.si_signo not in (signal.SIGINT, signal.SIGQUIT):  # A terminal tells the job itself.
                os.kill(pid, info.si_signo)
    if (code := os.waitstatus_to_exitcode(ended[1])) >= 0:
        return Ending(code, None, was_stopped)
    number = next((each for each in signal.Signals if each == -code), None)
    return Ending(
        128 - code,
        number.name if number else str(-code),
        was_stopped or number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE),
    )

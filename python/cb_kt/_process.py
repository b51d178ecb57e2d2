"""Runs `cb`, relays its progress, and stops it on an interrupt."""

import ctypes
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._errors import CbError
from ._executable import find_executable

PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """A finished command's exit status and stderr."""

    status: int
    log: str

    def error(self) -> CbError:
        """The error that `cb` printed, or else how it ended."""
        if found := re.search(r"^error: (.*)", self.log, re.MULTILINE | re.DOTALL):
            return CbError(found[1].strip(), self.status)
        ending = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
        last_lines = self.log.splitlines()[-10:]
        return CbError("\n".join([f"cb ended with {ending}", *last_lines]), self.status)


def execute(arguments: Sequence[str], *, progress: bool) -> Outcome:
    """Runs `cb` to its end. Without `progress`, only its warnings are shown."""
    prctl = ctypes.CDLL(None).prctl
    log = []
    with subprocess.Popen(
        [find_executable(), *arguments],
        env={**os.environ, "CB_PYTHON": os.environ.get("CB_PYTHON") or sys.executable},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # Ctrl-C must reach `cb` only through `_stop`: a second signal skips its checkpoints.
        start_new_session=True,
        # It also stops if Python is killed, as by a restart of a notebook's kernel.
        # One system call takes no lock, so it is safe after a fork with threads.
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # noqa: PLW1509
    ) as process:
        assert process.stderr is not None
        try:
            for line in process.stderr:
                log.append(line)
                if progress or line.startswith("warning: "):
                    _show(line)
            return Outcome(process.wait(), "".join(log))
        except BaseException:
            _stop(process, process.stderr)
            raise


def _stop(process: subprocess.Popen[str], lines: Iterator[str]) -> None:
    """Waits for `cb` to save its checkpoints. A second interrupt ends it, and a third kills it."""
    for request in (signal.SIGINT, signal.SIGINT, signal.SIGKILL):
        try:
            process.send_signal(request)
            for line in lines:
                _show(line)
            process.wait()
            return
        except KeyboardInterrupt:
            continue


def _show(line: str) -> None:
    # A notebook shows what is written to `sys.stderr`, and not to the file descriptor.
    print(line, end="", file=sys.stderr, flush=True)

"""Runs `cb`, reads its messages, and stops it on an interrupt."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ._arguments import name_frames
from ._errors import CbError
from ._executable import find_executable
from ._progress import Display, Message

PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """How a command ended."""

    status: int
    out: Path | None
    """The results folder, if it wrote one."""
    reason: str

    def error(self) -> CbError:
        return CbError(name_frames(self.reason), self.status)


def execute(arguments: Sequence[str], *, progress: bool) -> Outcome:
    """Runs `cb` to its end. Without `progress`, only its warnings are shown."""
    display = Display(progress)
    last: dict[str, Message] = {}

    with tempfile.TemporaryFile() as stderr, _start(arguments, stderr.fileno()) as process:

        def follow() -> None:
            for line in process.stdout or ():
                message = json.loads(line)
                last[message["type"]] = message
                display.show(message)
            process.wait()

        try:
            follow()
        except BaseException:
            # `cb` saves its checkpoints. A second interrupt ends it, and a third kills it.
            for request in (signal.SIGINT, signal.SIGINT, signal.SIGKILL):
                with suppress(KeyboardInterrupt):
                    process.send_signal(request)
                    follow()
                    break
            raise
        stderr.seek(0)
        unstructured = stderr.read().decode(errors="replace").strip()

    out = last.get("finished", {}).get("out")
    reason = last.get("error", {}).get("message") or _ending(process.returncode, unstructured)
    return Outcome(process.returncode, Path(out) if out else None, reason)


def _ending(status: int, stderr: str) -> str:
    """Why `cb` ended without a message: it could not parse its arguments, or it crashed."""
    if stderr.startswith("error: "):
        return stderr.removeprefix("error: ")
    ending = f"signal {-status}" if status < 0 else f"status {status}"
    return "\n".join([f"cb ended with {ending}", *stderr.splitlines()[-10:]])


def _start(arguments: Sequence[str], stderr: int) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        [find_executable(), "--message-format=json", *arguments],
        env={**os.environ, "CB_PYTHON": os.environ.get("CB_PYTHON") or sys.executable},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        # Ctrl-C must reach `cb` only through `execute`: a second signal skips its checkpoints.
        start_new_session=True,
        # It also stops if Python is killed, as by a restart of a notebook's kernel.
        # One system call takes no lock, so it is safe after a fork with threads.
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # noqa: PLW1509
    )

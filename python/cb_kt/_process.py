"""Runs `cb`, relays its progress, and stops it on an interrupt."""

import codecs
import ctypes
import fcntl
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import tty
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from ._arguments import name_frames
from ._errors import CbError
from ._executable import find_executable
from ._progress import Relay

PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """A finished command's exit status and stderr."""

    status: int
    log: str

    def error(self) -> CbError:
        """The error that `cb` printed, or else how it ended."""
        if found := re.search(r"^error: (.*)", self.log, re.MULTILINE | re.DOTALL):
            return CbError(name_frames(found[1].strip()), self.status)
        ending = f"signal {-self.status}" if self.status < 0 else f"status {self.status}"
        last_lines = self.log.splitlines()[-10:]
        return CbError("\n".join([f"cb ended with {ending}", *last_lines]), self.status)


def execute(arguments: Sequence[str], *, progress: bool) -> Outcome:
    """Runs `cb` to its end. Without `progress`, only its warnings are shown."""
    relay = Relay(progress)
    reader, writer = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, tempfile.TemporaryFile() as stdout:
        with open(writer, "wb") as stderr:
            tty.setraw(writer)
            columns, rows = shutil.get_terminal_size() if relay.is_terminal else (160, 100)
            fcntl.ioctl(stderr, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
            process = _start(arguments, stdout.fileno(), writer, relay.is_terminal)
        try:
            _follow(process, screen, relay)
        except BaseException:
            _stop(process, screen, relay)
            raise
        # The summary repeats the table, which the result displays, and ends with the warnings.
        stdout.seek(0)
        for line in stdout:
            if line.startswith(b"warning: "):
                print(line.decode(errors="replace"), end="", file=sys.stderr)
    return Outcome(process.returncode, "\n".join(relay.log))


def _start(
    arguments: Sequence[str], stdout: int, stderr: int, is_terminal: bool
) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "CB_PYTHON": os.environ.get("CB_PYTHON") or sys.executable}
    if not is_terminal:
        environment["TERM"] = "xterm"
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        [find_executable(), *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        # Ctrl-C must reach `cb` only through `_stop`: a second signal skips its checkpoints.
        start_new_session=True,
        # It also stops if Python is killed, as by a restart of a notebook's kernel.
        # One system call takes no lock, so it is safe after a fork with threads.
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # noqa: PLW1509
    )


def _follow(process: subprocess.Popen[bytes], screen: BinaryIO, relay: Relay) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    while chunk := _read(screen):
        relay.feed(decoder.decode(chunk))
    process.wait()
    relay.close()


def _read(screen: BinaryIO) -> bytes:
    try:
        return screen.read(1 << 16)
    except OSError:  # A terminal ends with EIO, once its last writer has exited.
        return b""


def _stop(process: subprocess.Popen[bytes], screen: BinaryIO, relay: Relay) -> None:
    """Waits for `cb` to save its checkpoints. A second interrupt ends it, and a third kills it."""
    for request in (signal.SIGINT, signal.SIGINT, signal.SIGKILL):
        with suppress(KeyboardInterrupt):
            process.send_signal(request)
            return _follow(process, screen, relay)

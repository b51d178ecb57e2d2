"""Shows the messages of a running `cb`."""

import shutil
import sys
from typing import Any

Message = dict[str, Any]

NOTEBOOK_WIDTH = 110


class Display:
    """Shows each logged line and, on a terminal or in a notebook, one that follows the jobs.

    Without `progress`, it shows only warnings.
    """

    def __init__(self, progress: bool) -> None:
        self._progress = progress
        self._width = _status_width() if progress else 0
        self._jobs: dict[int, str] = {}
        self._status = ""

    def show(self, message: Message) -> None:
        match message["type"]:
            case "progress":
                self._jobs[message["id"]] = _describe(message)
            case "job_ended":
                del self._jobs[message["id"]]
            case "finished":
                self._jobs.clear()
            case "warning":
                self._show_line(f"warning: {message['message']}")
            case "log" if self._progress:
                self._show_line(message["message"])
        self._show_status("  |  ".join(self._jobs.values())[: self._width])

    def _show_line(self, line: str) -> None:
        self._show_status("")
        _write(f"{line}\n")

    def _show_status(self, status: str) -> None:
        if status != self._status:
            _write(f"\r{status:{len(self._status)}}" + ("" if status else "\r"))
            self._status = status


def _status_width() -> int:
    if "ipykernel" in sys.modules:
        return NOTEBOOK_WIDTH
    return shutil.get_terminal_size().columns - 1 if sys.stderr.isatty() else 0


def _describe(job: Message) -> str:
    share = f"{job['done'] / job['total']:.0%}" if job["total"] else ""
    return " ".join(f"{job['job']} {share} {job['note']}".split())


def _write(text: str) -> None:
    # A notebook shows what is written to `sys.stderr`, and not to the file descriptor.
    print(text, end="", file=sys.stderr, flush=True)

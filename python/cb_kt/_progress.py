"""Relays what `cb` draws on a terminal, where alone it shows the progress within a job."""

import re
import sys

CONTROL = r"\x1b\[[0-9;?]*[A-Za-z]|\r"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
BAR = re.compile(r"(\d+\w) (.{1,34}?) *(\[[=> ]{16}\])(.*?)(?= +\d+\w .{34} \[[=> ]{16}\]|$)")
STATUS_WIDTH = 110


class Relay:
    """Shows bars on a terminal, one updating line in a notebook, and plain lines elsewhere.

    Without `progress`, it shows only warnings. `log` collects the lines, without the bars.
    """

    def __init__(self, progress: bool) -> None:
        self.log: list[str] = []
        self._progress = progress
        self._is_notebook = progress and "ipykernel" in sys.modules
        self.is_terminal = progress and not self._is_notebook and sys.stderr.isatty()
        self._pending = ""
        self._status = ""

    def feed(self, text: str) -> None:
        if self.is_terminal:
            _write(text)
        # Each drawing of the bars ends where the cursor is moved to erase them.
        *parts, self._pending = re.split(f"({CONTROL}|\n)", COLOUR.sub("", self._pending + text))
        for part, ending in zip(parts[::2], parts[1::2], strict=True):
            if bars := BAR.findall(part):
                jobs = (
                    f"{age} {job} {bar} {' '.join(note.split())}" for age, job, bar, note in bars
                )
                self._show_status("  |  ".join(jobs)[:STATUS_WIDTH])
            elif ending == "\n":
                self._show_line(part)

    def close(self) -> None:
        self._show_status("")

    def _show_line(self, line: str) -> None:
        self.log.append(line)
        if not self.is_terminal and (self._progress or line.startswith("warning: ")):
            self._show_status("")
            _write(f"{line}\n")

    def _show_status(self, status: str) -> None:
        if self._is_notebook and status != self._status:
            _write(f"\r{status:{len(self._status)}}" + ("" if status else "\r"))
            self._status = status


def _write(text: str) -> None:
    # A notebook shows what is written to `sys.stderr`, and not to the file descriptor.
    print(text, end="", file=sys.stderr, flush=True)

"""`cb run`"""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Literal

from ._arguments import Settings, StrPath, Table, command_line
from ._errors import CbError, CbWarning
from ._process import execute
from ._results import Results


def run(
    experiment: StrPath,
    *,
    out: StrPath | None = None,
    data: Table | Mapping[str, Table] | None = None,
    set: Settings | None = None,
    only: str | Iterable[str] | None = None,
    dataset: str | Iterable[str] | None = None,
    profile: str | Iterable[str] | None = None,
    jobs: int | None = None,
    memory: int | None = None,
    executor: Literal["local", "slurm"] | None = None,
    fail_fast: bool = False,
    progress: bool = True,
    check: bool = False,
) -> Results:
    """Runs an experiment file, or resumes it. Other arguments are the flags of `cb run`.

    Args:
        data: A table of answers, or a dict of `train`, `test` and optionally `val`.
        set: Settings by their dotted keys, as in `{"train.lr": 1e-3}`.
        progress: Whether to show progress. Warnings are always shown.
        check: Whether to raise, and not only warn, if a run fails or leaks while others finish.

    Raises:
        CbError: With `cb`'s message, if it wrote no results or every run that it tried failed.
        KeyboardInterrupt: After `cb` has saved its checkpoints and exited.
    """
    with command_line("run") as arguments:
        arguments.path("out", out)
        if data is not None:
            arguments.settings({"data.format": "table"})
            for key, table in (data if isinstance(data, Mapping) else {"path": data}).items():
                name = "data" if key == "path" else key
                arguments.settings({f"data.{key}": arguments.file(name, table)})
        arguments.settings(set)
        arguments.repeated("only", only)
        arguments.repeated("dataset", dataset)
        arguments.repeated("profile", profile)
        arguments.option("jobs", jobs)
        arguments.option("memory", memory)
        arguments.option("executor", executor)
        arguments.flag("fail-fast", fail_fast)
        outcome = execute([*arguments.words, "--", os.fspath(experiment)], progress=progress)

    if outcome.out is None or outcome.status not in (0, 1, 2):
        raise outcome.error()
    results = Results(outcome.out)
    if outcome.status != 0:
        message = "\n".join(results.problems) or str(outcome.error())
        if check or results.scores.empty:
            raise CbError(message, outcome.status)
        warnings.warn(message, CbWarning, stacklevel=2)
    if data is not None and len(results.datasets) > 1:
        message = f"`data` replaced every data set's answers: {', '.join(results.datasets)}"
        warnings.warn(message, CbWarning, stacklevel=2)
    return results

"""Runs knowledge-tracing experiments with `cb`, and reads their results as DataFrames."""

from ._errors import CbError, CbWarning
from ._model import Model
from ._results import Results, load
from ._run import run

__all__ = ["CbError", "CbWarning", "Model", "Results", "load", "run"]

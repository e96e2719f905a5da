"""hotcol turns table columns into model features, on tables of any size."""

from hotcol.inputs import CSV
from hotcol.job import Report
from hotcol.loading import load
from hotcol.plan import Plan
from hotcol.steps.binning import Binner
from hotcol.steps.frequency import FrequencyEncoder
from hotcol.steps.hashing import HashEncoder
from hotcol.steps.target import TargetEncoder
from hotcol_engine.errors import HotcolError, HotcolWarning, NotFittedError

__version__ = "0.1.0"
__all__ = [
    "CSV",
    "Binner",
    "FrequencyEncoder",
    "HashEncoder",
    "HotcolError",
    "HotcolWarning",
    "NotFittedError",
    "Plan",
    "Report",
    "TargetEncoder",
    "load",
]

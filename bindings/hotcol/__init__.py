"""hotcol turns table columns into model features, on tables of any size."""

from hotcol.estimator import Estimator as _Estimator
from hotcol.inputs import CSV
from hotcol.job import Report
from hotcol.loading import load
from hotcol.plan import Plan
from hotcol.steps.binning import Binner
from hotcol.steps.cross import Cross
from hotcol.steps.features import FeatureHasher
from hotcol.steps.frequency import FrequencyEncoder
from hotcol.steps.hashing import HashEncoder
from hotcol.steps.indicators import BinaryEncoder, OneHotEncoder
from hotcol.steps.label import LabelEncoder, OrdinalEncoder
from hotcol.steps.lookup import Lookup, ZipEncoder
from hotcol.steps.similarity import MinHashEncoder, SimHashEncoder
from hotcol.steps.target import TargetEncoder, WoEEncoder
from hotcol_engine.errors import HotcolError, HotcolWarning, NotFittedError

__version__ = "0.1.0"
__all__ = [
    "CSV",
    "BinaryEncoder",
    "Binner",
    "Cross",
    "FeatureHasher",
    "FrequencyEncoder",
    "HashEncoder",
    "HotcolError",
    "HotcolWarning",
    "LabelEncoder",
    "Lookup",
    "MinHashEncoder",
    "NotFittedError",
    "OneHotEncoder",
    "OrdinalEncoder",
    "Plan",
    "Report",
    "SimHashEncoder",
    "TargetEncoder",
    "WoEEncoder",
    "ZipEncoder",
    "load",
]

_Estimator.classes.update(
    (name, value)
    for name in __all__
    if isinstance(value := globals()[name], type) and issubclass(value, _Estimator)
)

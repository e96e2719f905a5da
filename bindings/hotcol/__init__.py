"""hotcol turns table columns into model features, on tables of any size."""

from hotcol.clusters import Clusters
from hotcol.describing import Description
from hotcol.estimator import Estimator as _Estimator
from hotcol.importance.permutation import impurity_importance, permutation_importance
from hotcol.importance.result import Importances
from hotcol.inputs import CSV
from hotcol.job import Report
from hotcol.loading import load
from hotcol.plan import Plan
from hotcol.steps.binning import Binner
from hotcol.steps.categorical import AsCategorical
from hotcol.steps.choosing import DropColumns, DropCorrelated, SelectColumns, correlation_clusters
from hotcol.steps.cross import Cross
from hotcol.steps.embedding import Embedding
from hotcol.steps.expansion import Interaction, Polynomial, Spline
from hotcol.steps.extraction.exact import CCA, LDA, PCA, PLS
from hotcol.steps.extraction.iterative import ICA, LLE, NMF, TSNE, Autoencoder
from hotcol.steps.extraction.sentences import TextEmbedding
from hotcol.steps.features import FeatureHasher
from hotcol.steps.frequency import FrequencyEncoder
from hotcol.steps.hashing import HashEncoder
from hotcol.steps.indicators import BinaryEncoder, OneHotEncoder
from hotcol.steps.label import LabelEncoder, OrdinalEncoder
from hotcol.steps.lookup import Lookup, ZipEncoder
from hotcol.steps.repair import Clipper, Imputer
from hotcol.steps.scaling import LogTransformer, PowerTransformer, QuantileTransformer, Scaler
from hotcol.steps.similarity import MinHashEncoder, SimHashEncoder
from hotcol.steps.target import TargetEncoder, WoEEncoder
from hotcol.steps.waves import CyclicEncoder, PositionalEncoder, sinusoidal_table
from hotcol.suggesting import suggest
from hotcol_engine.errors import HotcolError, HotcolWarning, NotFittedError

__version__ = "0.1.0"
__all__ = [
    "CCA",
    "CSV",
    "ICA",
    "LDA",
    "LLE",
    "NMF",
    "PCA",
    "PLS",
    "TSNE",
    "AsCategorical",
    "Autoencoder",
    "BinaryEncoder",
    "Binner",
    "Clipper",
    "Clusters",
    "Cross",
    "CyclicEncoder",
    "Description",
    "DropColumns",
    "DropCorrelated",
    "Embedding",
    "FeatureHasher",
    "FrequencyEncoder",
    "HashEncoder",
    "HotcolError",
    "HotcolWarning",
    "Importances",
    "Imputer",
    "Interaction",
    "LabelEncoder",
    "LogTransformer",
    "Lookup",
    "MinHashEncoder",
    "NotFittedError",
    "OneHotEncoder",
    "OrdinalEncoder",
    "Plan",
    "Polynomial",
    "PositionalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "Report",
    "Scaler",
    "SelectColumns",
    "SimHashEncoder",
    "Spline",
    "TargetEncoder",
    "TextEmbedding",
    "WoEEncoder",
    "ZipEncoder",
    "correlation_clusters",
    "impurity_importance",
    "load",
    "permutation_importance",
    "sinusoidal_table",
    "suggest",
]

_Estimator.classes.update(
    (name, value)
    for name in __all__
    if isinstance(value := globals()[name], type) and issubclass(value, _Estimator)
)

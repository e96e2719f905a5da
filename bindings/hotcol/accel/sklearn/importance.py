"""permutation_importance."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.inspection import permutation_importance
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch, check_array, check_random_state

from hotcol.accel.patching import DeclinedError, accelerate_validated, team_for
from hotcol.accel.sklearn.protocol import require_dense
from hotcol.importance.permutation import Shuffling

LEAST_ROWS = 50


def _importance(
    original: Any,
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
) -> Any:
    require_dense(X)
    if sample_weight is not None and get_config()["enable_metadata_routing"]:
        raise DeclinedError("the weights are routed")
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(y, str):
        raise DeclinedError("the model is no estimator of scikit-learn's")
    table = X if hasattr(X, "iloc") else check_array(X, ensure_all_finite="allow-nan", dtype=None)
    random = check_random_state(random_state)
    state = random.get_state()
    try:
        job = Shuffling(
            estimator, table, y, scoring, n_repeats, random, sample_weight, max_samples, None
        )
        if job.reason:
            raise DeclinedError(job.reason)
        with team_for(2**31) as team:
            falls, baselines = job.falls(team, progress=False)
    except Exception:
        random.set_state(state)
        raise
    if job.n_rows < len(table):  # the library's baseline is of all the rows
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        whole = check_scoring(estimator, scoring)(estimator, table, y, **weighted)
        for key in falls:
            falls[key] += (whole if key is None else whole[key]) - baselines[key]
    found = {
        key: Bunch(
            importances_mean=np.mean(own, axis=1),
            importances_std=np.std(own, axis=1),
            importances=own,
        )
        for key, own in falls.items()
    }
    return found.get(None, found)


def patch() -> None:
    accelerate_validated(permutation_importance, _importance, LEAST_ROWS)

"""Correlated columns stand in for each other. python examples/correlated_features.py

The table is Wolberg, Street and Mangasarian's Wisconsin breast cancer data, which comes with
scikit-learn. The plot goes to correlated_features.png.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import hotcol as hc

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=42)


def forest(*steps):
    return make_pipeline(*steps, RandomForestClassifier(random_state=42)).fit(X_train, y_train)


def importances(groups=None):
    return hc.permutation_importance(forest(), X_train, y_train, n_repeats=10, groups=groups)


def selection(threshold):
    """The columns that Ward's clusters leave, and the held-out accuracy with only those."""
    kept = hc.correlation_clusters(X, threshold, method="ward").kept
    return kept, forest(hc.SelectColumns(kept)).score(X_test, y_test)


if __name__ == "__main__":
    print(f"All 30 columns: held-out accuracy {forest().score(X_test, y_test):.3f}")
    print(f"The costliest single shuffle: {importances().importances_mean.max():.3f}")
    clusters = hc.correlation_clusters(X, 1, method="ward")
    print(f"The costliest cluster: {importances(clusters.groups).importances_mean.max():.3f}")
    for threshold in (1, 2):
        kept, accuracy = selection(threshold)
        print(f"{len(kept)} columns at threshold {threshold}: held-out accuracy {accuracy:.3f}")
    clusters.plot().savefig("correlated_features.png")

"""Impurity credits noise; held-out shuffles do not. python examples/titanic_importance.py CSV

The table is Cason and Harrell's titanic3. The plot goes to titanic_importance.png.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import hotcol as hc


def importances(path):
    """On the held-out rows, and on the training rows."""
    people, rng = pd.read_csv(path), np.random.default_rng(0)
    X = people[["pclass", "sex", "embarked", "age", "sibsp", "parch", "fare"]].assign(
        random_category=rng.choice(["a", "b", "c"], len(people)),
        random_number=rng.normal(size=len(people)),
    )
    y = people["survived"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=42)
    plan = hc.Plan([hc.Imputer(), hc.OneHotEncoder()])
    model = make_pipeline(plan, RandomForestClassifier(random_state=0)).fit(X_train, y_train)
    return (
        hc.permutation_importance(model, X_test, y_test, n_repeats=10),
        hc.permutation_importance(model, X_train, y_train, n_repeats=10),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    held_out, training = importances(sys.argv[1])
    print(f"Held-out rows. {held_out}\n\nTraining rows. {training}")
    held_out.plot().savefig("titanic_importance.png")

"""Does a house's price rise in step with its lot? python examples/lot_area.py AmesHousing.csv

The table is Dean De Cock's Ames housing data, with the columns "Lot Area" and "SalePrice".
"""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import hotcol as hc


def scores(path):
    """The held-out R2 of the log price."""
    houses = pd.read_csv(path)
    area, price = houses[["Lot Area"]], np.log(houses["SalePrice"])
    steps = {"line": hc.Scaler(), "spline": hc.Spline(knots=5, basis="natural", dtype="float64")}
    folds = KFold(5, shuffle=True, random_state=0)
    return {
        name: cross_val_score(make_pipeline(step, LinearRegression()), area, price, cv=folds).mean()
        for name, step in steps.items()
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, score in scores(sys.argv[1]).items():
        print(f"{name}: R2 {score:.3f}")

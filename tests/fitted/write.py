"""Write the fixture of a release: python -m tests.fitted.write VERSION

The files of earlier releases stay as they are. Each has, beside it, what it made of input.parquet.
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq

import hotcol as hc
from tests.layouts import every_extraction, every_step, shops

if __name__ == "__main__":
    folder, steps = Path(__file__).parent, every_step()
    if not (folder / "input.parquet").exists():
        pq.write_table(shops(20, seed=1).drop("label"), folder / "input.parquet")
    for number, step in enumerate(steps):
        if isinstance(step, getattr(hc, "SelectColumns", ())):
            step.columns = "*"
        elif isinstance(step, getattr(hc, "DropColumns", ())):
            step.columns = "user_0"
        elif type(step).__name__ == "DropCorrelated":
            step.threshold = 0.99
        elif step.suffix is None and type(step).__name__ not in ("Cross", "Interaction"):
            step.suffix = f"_{number}"
    filled = ["brand_filled", "income_filled"]
    extractions = [
        plan.steps[-1].set_params(columns=filled, suffix="s") for plan in every_extraction()
    ]
    steps[:0] = [hc.Imputer(["brand", "income"], suffix="_filled"), *extractions]
    text = hc.Plan([hc.TextEmbedding("city", n_components=2)], remainder="drop")
    text.fit(shops(1)).save(folder / f"{sys.argv[1]}-text.hotcol")
    plan = hc.Plan(steps).fit(shops(200), "label")
    plan.save(path := folder / f"{sys.argv[1]}.hotcol")
    pq.write_table(plan.transform(folder / "input.parquet"), path.with_suffix(".parquet"))

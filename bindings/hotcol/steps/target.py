"""The target's mean for each level."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.options import check_choice, check_integer, is_finite, refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Learned, Node
from hotcol_engine.rows import UNKNOWN, Rows
from hotcol_engine.smoothing import fit_rules, means, totals
from hotcol_engine.states.levels import Levels
from hotcol_engine.states.pool import States
from hotcol_engine.states.target import MAX_FOLDS, Meaning, TargetSums, TargetSurvey
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class TargetEncoder(Step):
    """Each level's mean target, drawn towards the overall mean: (sum + m * prior) / (n + m).

    `fit_transform` gives each row the mean of the other folds; `transform` uses all training
    rows. `smooth` is m; "auto" estimates it per column. A text or categorical target, or any with
    `multiclass`, gives the share of the later of two classes, or a column for each of more.

    Missing is a level of its own. Unseen values get the prior, or an error if `unknown="error"`.
    Rows without a target are encoded but not counted.

    >>> import pyarrow as pa
    >>> sales = pa.table({"city": ["Oslo", "Oslo", "Lima", "Lima"], "price": [1, 3, 5, 7]})
    >>> encoder = TargetEncoder("city", smooth=2).fit(sales, "price")
    >>> encoder.transform(pa.table({"city": ["Oslo", "Lima", "Pune"]}))["city"].to_pylist()
    [3.0, 5.0, 4.0]
    """

    statistic = supervised = True

    _: KW_ONLY
    folds: int = 5
    smooth: float | str = "auto"
    seed: int = 0
    multiclass: bool = False
    unknown: str = "encode"

    @property
    def classes_(self) -> list[Any] | None:
        """The target's values in order, if it has classes or only two values."""
        return Meaning(**next(iter(self._learned().values()))["meaning"]).classes

    @property
    def smooth_(self) -> dict[str, list[float]]:
        """For each column, the m that `transform` uses for each of its outputs."""
        return {name: [m for _, m in learned["rules"]] for name, learned in self._learned().items()}

    def _check(self) -> None:
        self.folds = check_integer(self, "folds", 2, MAX_FOLDS)
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        if not (is_finite(self.smooth) and float(self.smooth) >= 0) and str(self.smooth) != "auto":
            raise refuse(self, "smooth", '"auto" or a number from 0')
        self.smooth = self.smooth if isinstance(self.smooth, str) else float(self.smooth)
        check_choice(self, "multiclass", (True, False))
        check_choice(self, "unknown", UNKNOWN)
        self._require_floats()

    def survey(self, states: States) -> TargetSurvey:
        return states.get(TargetSurvey, states.target, self.multiclass)

    def outputs(self, states: States) -> dict[str, pa.DataType]:
        meaning = self.survey(states).meaning
        if self.dtype == "float32" and abs(meaning.shift) + 2 * meaning.scale > 3e38:
            raise refuse(self, "dtype", "float64 for a target this large")
        tails = [f"_{name}" for name in meaning.classes or []] if len(meaning.outputs) > 1 else [""]
        return dict.fromkeys(tails, self._type(meaning.dtype))

    def needs(self, field: Field, states: States) -> tuple[TargetSums]:
        folds = self.survey(states).folds(self.folds, self.seed)
        return (states.get(TargetSums, states.get(Levels, field), folds),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        sums, team = filled[0], states.team
        meaning = sums.folds.meaning
        rules = [fit_rules(sums, output, self.smooth, team) for output in meaning.outputs]
        learned = {
            "vocabulary": sums.vocabulary,
            "totals": totals(sums.table(), team),
            "meaning": vars(meaning),
            "rules": [rule[-1].tolist() for rule in rules],
            "squares": None if meaning.classes else float(sums.folds.squares().sum()),
        }
        if node in states.encoded:
            if np.isnan(rules[0]).any():
                raise HotcolError(
                    f"The target {show(sums.folds.field.name)} has values in only one fold, so "
                    "those rows have no others to take a mean from. Fit on more rows."
                )
            folded = [rule[:-1] for rule in rules]
            learned |= {
                "_folds": sums.folds,
                "_means": self._means(sums.table(), meaning, folded, team),
            }
        return learned

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        learned = node.learned
        if "_means" not in learned:
            rules = [np.array([rule]) for rule in learned["rules"]]
            meaning = Meaning(**learned["meaning"])
            learned["_means"] = self._means(learned["totals"], meaning, rules, rows.team)
        codes = rows.codes(node.input, learned["vocabulary"], self.unknown)
        folds = learned["_folds"].folds(rows) if rows.run.training else None
        return [[to_arrow(look_up(table, codes, rows.team, folds))] for table in learned["_means"]]

    def _means(self, table: Array, meaning: Meaning, rules: list[Array], team: Team) -> list[Array]:
        return [
            means(table, meaning, output, rule, self.dtype or meaning.dtype, team)
            for output, rule in zip(meaning.outputs, rules, strict=True)
        ]

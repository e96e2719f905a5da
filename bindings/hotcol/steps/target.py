"""The target's mean for each level, and its weight of evidence."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from hotcol.options import check_choice, refuse
from hotcol.steps.supervised import Supervised
from hotcol.text import plain_name
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import Made, Node
from hotcol_engine.meaning import Meaning
from hotcol_engine.smoothing import evidence, means
from hotcol_engine.states.pool import States
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class TargetEncoder(Supervised):
    """Each level's mean target, drawn towards the overall mean: (sum + m * prior) / (n + m).

    `fit_transform` gives each row the mean of the other folds; `transform` uses all training
    rows. `smooth` is m; "auto" estimates it per column. A text or categorical target, or any with
    `multiclass`, gives the share of the later of two classes, or a column for each of more,
    whose `plain_names` are those of `OneHotEncoder`.

    `weight`, `group` and `time` name columns. A group stays in one fold. With a time there are no
    folds: a row sees the labels from more than `delay` before it, and is missing if there is none;
    "auto" is then 20. These columns pass through, unless the output is an array or a matrix.

    Missing is a level of its own. Unseen values get the prior, or an error if `unknown="error"`.
    Rows without a target are encoded but not counted.

    >>> import pyarrow as pa
    >>> sales = pa.table({"city": ["Oslo", "Oslo", "Lima", "Lima"], "price": [1, 3, 5, 7]})
    >>> encoder = TargetEncoder("city", smooth=2).fit(sales, "price")
    >>> encoder.transform(pa.table({"city": ["Oslo", "Lima", "Pune"]}))["city"].to_pylist()
    [3.0, 5.0, 4.0]
    """

    _: KW_ONLY
    multiclass: bool = False
    plain_names: bool = False

    def _check(self) -> None:
        super()._check()
        check_choice(self, "multiclass", (True, False))
        check_choice(self, "plain_names", (True, False))

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        meaning = self._meaning(node, states)
        if self.dtype == "float32" and max(map(abs, meaning.span or [0])) > 3e38:
            raise refuse(self, "dtype", "float64 for a target this large")
        if len(meaning.outputs) == 1:
            return self._one(node, self._type(meaning.dtype))
        made = self._several(node, meaning.classes or [], self._type(meaning.dtype))
        return [
            own._replace(name=plain_name(own.name)) if self.plain_names else own for own in made
        ]

    @property
    def _as_classes(self) -> bool:
        return self.multiclass

    def _tables(
        self, table: Array, meaning: Meaning, rules: list[Array], team: Team
    ) -> list[Array]:
        return [
            means(table, meaning, output, rule, self.dtype or meaning.dtype, team)
            for output, rule in zip(meaning.outputs, rules, strict=True)
        ]

    def _timed(self, meaning: Meaning, swept: Array) -> list[Array]:
        if (meaning.scale, meaning.shift) != (1, 0):
            swept = swept[:-1] * meaning.scale + meaning.shift
        return [row.astype(self.dtype or meaning.dtype) for row in swept[: len(meaning.outputs)]]


@dataclass(eq=False, repr=False)
class WoEEncoder(Supervised):
    """Each level's weight of evidence for the later of two classes: log(its odds / all rows' odds).

    The odds are those of `TargetEncoder`'s smoothed mean, and the options and folds are the same,
    so a level with one class only stays finite. Missing is a level of its own; unseen values get 0.

    >>> import pyarrow as pa
    >>> loans = pa.table({"job": ["cook", "cook", "clerk", "clerk"], "bad": [1, 1, 0, 0]})
    >>> encoder = WoEEncoder("job", smooth=2).fit(loans, "bad")
    >>> encoder.transform(pa.table({"job": ["cook", "baker"]}))["job"].to_pylist()
    [1.0986123085021973, 0.0]
    """

    def _check(self) -> None:
        super()._check()
        if self.smooth == 0:
            raise refuse(self, "smooth", "above 0, or a level with one class would be infinite")

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        if not 0 < len(self._meaning(node, states).classes or []) <= 2:
            raise HotcolError(
                "WoEEncoder needs a target with two values, and this has more. Use TargetEncoder."
            )
        return self._one(node, self._type("float32"))

    def _tables(
        self, table: Array, meaning: Meaning, rules: list[Array], team: Team
    ) -> list[Array]:
        shares = means(
            table, Meaning(meaning.classes, None), meaning.outputs[0], rules[0], "f8", team
        )
        out = np.empty(shares.shape, self.dtype or "float32")

        def fill(levels: slice) -> None:
            out[levels] = evidence(shares[levels], rules[0][:, 0])

        team.split(len(out), fill, 8 * shares.shape[1])
        return [out]

    def _timed(self, meaning: Meaning, swept: Array) -> list[Array]:
        return [evidence(swept[0], swept[1]).astype(self.dtype or "float32")]

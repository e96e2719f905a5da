"""What the steps that learn from the target share: its sums per level, folds, weights and times."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from hotcol.facts import level_facts
from hotcol.options import check_choice, check_duration, check_integer, is_finite, refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.cells import Shortcut, by_code
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import STATISTICS, Graph, Learned, Node
from hotcol_engine.meaning import Meaning
from hotcol_engine.rows import UNKNOWN, Rows
from hotcol_engine.smoothing import fit_rules, totals
from hotcol_engine.states.folds import MAX_FOLDS, Dealer, Folds, Groups, TargetSums
from hotcol_engine.states.history import History, Timeline
from hotcol_engine.states.levels import Levels
from hotcol_engine.states.pool import States
from hotcol_engine.states.target import TargetSurvey
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_engine.updating import Merger
from hotcol_kernels.jit import Array

TIMED_SMOOTHING = 20.0  # an estimate from all rows would let later labels reach earlier ones


@dataclass(eq=False, repr=False)
class Supervised(Step):
    gives, supervised, learns = STATISTICS, True, True

    _: KW_ONLY
    folds: int = 5
    smooth: float | str = "auto"
    seed: int = 0
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    delay: Any = 0
    unknown: str = "encode"

    @property
    def classes_(self) -> list[Any] | None:
        """The target's values in order, if it has classes or only two values."""
        return self._meaning(self._nodes()[0], None).classes

    @property
    def smooth_(self) -> dict[str, list[float]]:
        """For each column, the m that `transform` uses for each of its outputs."""
        return {name: [m for _, m in learned["rules"]] for name, learned in self._learned().items()}

    @property
    def nullable(self) -> bool:
        return self.time is not None

    @property
    def roles(self) -> list[str]:
        return [name for name in (self.weight, self.group, self.time) if name is not None]

    def _check(self) -> None:
        self.folds = check_integer(self, "folds", 2, MAX_FOLDS)
        self.seed = check_integer(self, "seed", 0, 2**64 - 1)
        if not (is_finite(self.smooth) and float(self.smooth) >= 0) and str(self.smooth) != "auto":
            raise refuse(self, "smooth", '"auto" or a number from 0')
        self.smooth = self.smooth if isinstance(self.smooth, str) else float(self.smooth)
        check_choice(self, "unknown", UNKNOWN)
        self._require_floats()
        for role in ("weight", "group", "time"):
            if not isinstance(getattr(self, role), str | None):
                raise refuse(self, role, "a column's name")
        amount, is_duration = check_duration(self, "delay")
        self.delay = f"{amount} ns" if is_duration else amount
        if self.time is None and amount:
            raise refuse(self, "time", "a column's name when there is a delay")
        if self.time is not None and self.group is not None:
            raise refuse(
                self, "group", "left out when there is a time, which takes the folds' place"
            )

    def survey(self, states: States) -> tuple[TargetSurvey, Any, Any, Any]:
        """The target, the weight, the groups and the times."""
        if self.time is not None and states.run.cluster:
            raise refuse(self, "time", "left out on a cluster, as each row needs all before it")
        weight, group, time = (
            None if (name := getattr(self, role)) is None else states.run.role(name, role)
            for role in ("weight", "group", "time")
        )
        return (
            states.get(TargetSurvey, states.target, self._as_classes),
            weight,
            group and states.get(Groups, group),
            time and states.get(Timeline, time),
        )

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        survey, weight, groups, timeline = self.survey(states)
        n_folds = 1 if timeline else self.folds
        folds = states.shared(
            Folds, survey, states.shared(Dealer, n_folds, self.seed, groups), weight
        )
        levels = states.get(Levels, node.input)
        sums = states.get(TargetSums, levels, folds)
        if not timeline or node not in states.encoded:
            return (sums,)
        delay, finish = (
            timeline.delay(*check_duration(self, "delay")),
            partial(self._timed, folds.meaning),
        )
        return sums, states.get(History, levels, folds, timeline, delay, self._smooth, finish)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        sums, team = filled[0], states.team
        table, moments, meaning = sums.table(), sums.folds.moments(), sums.folds.meaning
        rules = self._rules(table, moments, meaning, team)
        target = show(sums.folds.field.name)
        if np.isnan(rules[0][-1]).any():
            raise HotcolError(f"Every row with a value of the target {target} has weight 0.")
        learned = self._summary(sums.vocabulary, totals(table, team), moments, meaning, rules)
        if len(filled) > 1:
            filled[1].close(states.run)
            return learned | {"_history": filled[1]}
        if node not in states.encoded:
            return learned
        if np.isnan(rules[0]).any():
            raise HotcolError(
                f"The target {target} has values in only one fold, so those rows have no others "
                f"to take a mean from. Fit on more {'groups' if self.group else 'rows'}."
            )
        tables = self._tables(table, meaning, [rule[:-1] for rule in rules], team)
        return learned | {"_dealer": sums.folds.dealer, "_tables": tables}

    def verify(self, node: Node) -> bool:
        meaning, rules = self._meaning(node, None), np.array(node.learned["rules"], float)
        shape = node.learned["vocabulary"].n_codes, 1, meaning.n_cells
        return bool(
            node.learned["totals"].shape == shape and rules.shape == (len(meaning.outputs), 2)
        )

    def held(self, node: Node) -> Learned | None:
        if "_history" in node.learned:
            return None
        groups = node.learned["_dealer"].groups
        return {"tables": node.learned["_tables"], "groups": groups and groups.vocabulary}

    def take_up(self, node: Node, held: Learned, states: States) -> None:
        shape = node.learned["vocabulary"].n_codes, self.folds
        if [table.shape for table in held["tables"]] != [shape] * len(node.outputs):
            raise HotcolError("The kept fit is damaged. Start again without resume.")
        groups = None
        if self.group is not None:
            groups = states.shared(Groups, states.run.role(self.group, "group"))
            groups.vocabulary = held["groups"]
        dealer = states.shared(Dealer, self.folds, self.seed, groups)
        node.learned |= {"_dealer": dealer, "_tables": held["tables"]}

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        fits = node.learned, other
        meanings = [Meaning(**fit["meaning"]) for fit in fits]
        meaning, parts, moments = meanings[0].joined(meanings[1]), [], np.zeros((2, 1))
        for fit, own in zip(fits, meanings, strict=True):
            table, squares = own.converted(fit["totals"], fit["moments"][0], meaning)
            parts.append({"vocabulary": fit["vocabulary"], "totals": table})
            moments[:, 0] += squares, fit["moments"][1]
        vocabulary, table = merger.add(parts[0], parts[1], "totals")
        rules = self._rules(table, moments, meaning, merger.team)
        return self._summary(vocabulary, table, moments, meaning, rules)

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        learned = node.learned
        if "_history" in learned:
            columns: list[Column] = learned["_history"].outputs(rows)
            return columns

        tables = self.tables(node, rows.team)
        codes = rows.codes(node.input, learned["vocabulary"], self.unknown)
        folds = learned["_dealer"].folds(rows) if rows.run.training else None
        return [[to_arrow(look_up(table, codes, rows.team, folds))] for table in tables]

    def shortcut(self, node: Node) -> Shortcut:
        return by_code(node.learned["vocabulary"], self.tables(node, Team()), self.unknown)

    def tables(self, node: Node, team: Team) -> list[Array]:
        """For each output, its value by code and, during the fit, by fold."""

        def from_all_rows() -> list[Array]:
            rules = [np.array([rule]) for rule in node.learned["rules"]]
            return self._tables(node.learned["totals"], self._meaning(node, None), rules, team)

        return node.derived("_tables", from_all_rows)

    def counts(self, node: Node) -> Array:
        """For each code, the rows that have a target, or their weight."""
        counts: Array = node.learned["totals"][:, 0, : self._meaning(node, None).n_counts].sum(1)
        return counts if self.weight else counts.astype(np.int64)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        tables, rules = self.tables(node, Team()), node.learned["rules"]
        facts = level_facts(node.learned["vocabulary"], self.counts(node), node.input.type)
        priors, weights = [table.item(0) for table in tables], [m for _, m in rules]
        if len(tables) > 1:
            return facts | {"classes": self._meaning(node, None).classes, "unseen": priors}
        span = [tables[0].min().item(), tables[0].max().item()]
        return facts | {"range": span, "unseen": priors[0], "smoothing": weights[0]}

    @abstractmethod
    def _tables(
        self, table: Array, meaning: Meaning, rules: list[Array], team: Team
    ) -> list[Array]:
        """For each output, its value by code and fold."""

    @abstractmethod
    def _timed(self, meaning: Meaning, swept: Array) -> list[Array]:
        """Each output, from the means and the prior of the ordered pass."""

    def _needs_y(self) -> bool:
        return True

    @property
    def _as_classes(self) -> bool:
        return False

    @property
    def _smooth(self) -> float | str:
        return TIMED_SMOOTHING if self.time is not None and self.smooth == "auto" else self.smooth

    def _meaning(self, node: Node, states: States | None) -> Meaning:
        return self.survey(states)[0].meaning if states else Meaning(**node.learned["meaning"])

    def _rules(self, table: Array, moments: Array, meaning: Meaning, team: Team) -> list[Array]:
        return [fit_rules(table, moments, meaning, n, self._smooth, team) for n in meaning.outputs]

    @staticmethod
    def _summary(
        vocabulary: Any, table: Array, moments: Array, meaning: Meaning, rules: list[Array]
    ) -> Learned:
        return {
            "vocabulary": vocabulary,
            "totals": table,
            "meaning": vars(meaning),
            "moments": moments.sum(axis=1).tolist(),
            "rules": [rule[-1].tolist() for rule in rules],
        }

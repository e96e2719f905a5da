"""The states of one fit. Steps that need the same state of the same column share it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from hotcol_engine.graph import Field, Node
from hotcol_engine.rows import Rows, Run
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


class State(Protocol):
    """Sees every batch of its columns, in order."""

    @property
    def fields(self) -> Sequence[Field]: ...

    def update(self, rows: Rows) -> None: ...

    def merge(self, other: Any, moved: Moved) -> None:
        """Take in a copy that saw the rows after ours. That one is of no use afterwards."""


class Moved(dict[Vocabulary, Array]):
    """During a merge: for each of our vocabularies, the new codes of the other's levels."""

    def __init__(self, team: Team) -> None:
        self.team = team

    def absorb(self, own: Vocabulary, other: Vocabulary) -> Array:
        self[own] = own.absorb(other, self.team)
        return self[own]


class States:
    def __init__(self, run: Run, target: Field | None) -> None:
        self.run, self.target, self.team = run, target, run.team
        self.targets = [target] if target else []  # with any further columns of `y`
        self.target_names: list[str] = []  # if it has several, and they are named
        self.encoded: set[Node | None] = set()  # the nodes that will encode the training rows
        self._made: dict[Hashable, Any] = {}
        self._unfilled: list[State] = []

    def get[AnyState: State](self, make: Callable[..., AnyState], *options: Hashable) -> AnyState:
        """The one `make(*options)`. A state is updated after those that were asked for earlier."""
        state: AnyState | None = self._made.get((make, options))
        if state is None:
            self._unfilled.append(state := self.shared(make, *options))
        return state

    def shared[Shared](self, make: Callable[..., Shared], *options: Hashable) -> Shared:
        """The one `make(*options)` of something that states use, and that is not filled itself."""
        if (make, options) not in self._made:
            self._made[make, options] = make(*options)
        made: Shared = self._made[make, options]
        return made

    def unfilled(self) -> list[State]:
        """The states asked for since the last call."""
        states, self._unfilled = self._unfilled, []
        return states

    def release(self, states: list[State]) -> None:
        """Forget states that every step has had, so that each is freed after its last use."""
        gone = set(map(id, states))
        self._made = {key: state for key, state in self._made.items() if id(state) not in gone}

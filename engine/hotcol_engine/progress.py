"""How a job tells its caller how far it is."""


class Progress:
    """This one shows nothing."""

    def start(self, label: str, n_rows: int | None) -> None:
        """A pass begins."""

    def advance(self, n_rows: float) -> None:
        """Any thread finished some rows."""

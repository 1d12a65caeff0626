"""The exceptions. None holds a secret, and each survives pickling."""


class SubgrantError(Exception):
    """Anything that Subgrant refuses. `reason` is a stable word, the same in every language."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[object, ...]:
        return Exception.__new__, (type(self), *self.args), vars(self)


class InvalidError(SubgrantError, ValueError):
    """A value makes no sense or is past a limit, or a token or key is not in its format."""


class WiderError(SubgrantError):
    """A child asked for more than its parent has."""

    def __init__(self, message: str, dimension: str, asked: str, limit: str) -> None:
        super().__init__(message, "wider")
        self.dimension = dimension
        self.asked = asked
        self.limit = limit


class DeniedError(SubgrantError):
    """The action may not run. `depth`, `hop` and `agent` name the hop that refused, if one did."""

    def __init__(
        self,
        message: str,
        reason: str,
        depth: int | None,
        hop: str | None,
        agent: str | None,
        pending: str | None,
    ) -> None:
        super().__init__(message, reason)
        self.depth = depth
        self.hop = hop
        self.agent = agent
        self.pending = pending


class NeedsApprovalError(DeniedError):
    """The action may run once its subject approves the request whose id is `pending`."""


class ReportError(SubgrantError):
    """A lead must not believe a report, or a claim in it."""


class StoreError(SubgrantError):
    """The store is down, locked, full or corrupt."""


class SetupError(SubgrantError):
    """A keyring file or the home folder cannot be used."""

"""The package's exception and warning."""


class CbError(RuntimeError):
    """`cb` failed, or its files cannot be used. `status` is its exit status, if it ran."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class CbWarning(UserWarning):
    """The results are incomplete, or some of their scores cannot be trusted."""

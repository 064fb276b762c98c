"""The two failures that a user is told about in one message, with no traceback."""


class BadInput(Exception):
    """A mistake in the job file, a source or the set-up. Exit code 2.

    The message names the file and line where there is one, then the cause and the remedy.
    """


class StoppedEarly(Exception):
    """The run ended before its targets, and what it finished is published. Exit code 3.

    `result` is what the command would have returned, as far as it got, or None.
    """

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class OutOfBudget(StoppedEarly):
    """The next request could pass `budget_usd`."""

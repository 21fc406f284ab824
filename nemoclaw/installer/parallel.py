"""Runs calls side by side, on threads that never keep the process from ending."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Call(Generic[Result]):
    """The standard pool joins its threads at exit, so one blocked call there would outlast Ctrl-C."""

    def __init__(self, function: Callable[[], Result]) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(function,), daemon=True)
        self._thread.start()

    def ended(self, within: float | None = None) -> bool:
        self._thread.join(within)
        return not self._thread.is_alive()

    def result(self) -> Result:
        self.ended()
        if self._error:
            raise self._error
        return self._result

    def _run(self, function: Callable[[], Result]) -> None:
        try:
            self._result = function()
        except Exception as error:
            self._error = error


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order, or the first item's error once all have ended."""
    calls = [Call(partial(function, item)) for item in items]
    for call in calls:
        call.ended()
    return [call.result() for call in calls]

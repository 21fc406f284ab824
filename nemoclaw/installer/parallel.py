"""Runs calls side by side, on threads that never keep the process from ending."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order, or the first item's error once all have ended."""
    # The standard pool joins its threads at exit, so one blocked call would outlast Ctrl-C.
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def work(index: int, item: Item) -> None:
        try:
            results[index] = call(item)
        except Exception as error:
            errors[index] = error

    threads = [threading.Thread(target=work, args=pair, daemon=True) for pair in enumerate(items)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(threads))]

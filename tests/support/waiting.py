"""Waiting on a condition instead of sleeping."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def now_ms() -> int:
    return int(time.time() * 1000)


def wait_until(probe: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """The first true result of `probe`. A failed assert inside it means "not yet"."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            last: object = (result := probe())
            if result:
                return result
        except AssertionError as failure:
            last = failure
        if time.monotonic() >= deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; last seen: {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)

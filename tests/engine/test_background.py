"""Entering a context manager in another thread."""

import threading
from contextlib import contextmanager

import pytest

from rolecast.engine.background import entered_in_background


def test_the_caller_goes_on_and_one_thread_both_enters_and_leaves():
    may_enter = threading.Event()
    threads = []

    @contextmanager
    def slow():
        threads.append(threading.current_thread())
        assert may_enter.wait(60)
        yield "ready"
        threads.append(threading.current_thread())

    with entered_in_background(slow()) as future:
        may_enter.set()
        assert future.result() == "ready"
        assert threads[0].is_alive()
    assert threads == [threads[0]] * 2
    assert threads[0] is not threading.current_thread()


def test_what_was_entered_is_left_although_the_caller_failed_without_waiting_for_it():
    events = []

    @contextmanager
    def recorded():
        events.append("entered")
        yield
        events.append("left")

    with pytest.raises(ZeroDivisionError), entered_in_background(recorded()):
        raise ZeroDivisionError
    assert events == ["entered", "left"]

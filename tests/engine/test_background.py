"""Entering a context manager in another thread."""

import threading
from contextlib import contextmanager

import pytest

from rolecast.engine import background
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


def test_an_entry_that_hangs_does_not_hold_up_a_caller_who_is_interrupted(monkeypatch):
    monkeypatch.setattr(background, "_MAX_SECONDS_FOR_UNUSED_ENTRY", 0)
    may_enter = threading.Event()
    has_left = threading.Event()

    @contextmanager
    def hanging():
        may_enter.wait(60)
        yield
        has_left.set()

    with pytest.raises(KeyboardInterrupt), entered_in_background(hanging()) as future:
        raise KeyboardInterrupt
    assert not future.done()
    may_enter.set()
    assert has_left.wait(60)


def test_an_error_in_entering_or_leaving_reaches_the_caller():
    @contextmanager
    def failing(enters):
        if enters:
            yield
        raise ZeroDivisionError

    with entered_in_background(failing(False)) as future, pytest.raises(ZeroDivisionError):
        future.result()
    with pytest.raises(ZeroDivisionError), entered_in_background(failing(True)) as future:
        future.result()

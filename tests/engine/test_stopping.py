"""What the first stop signal does, and the later ones."""

import signal
from signal import SIGHUP, SIGINT, SIGTERM

import pytest

from rolecast.engine import stopping
from rolecast.engine.stopping import (
    finish_before_stopping,
    on_stop_signal,
    signal_handlers,
    stop_at_once,
    was_signalled,
)


@pytest.mark.parametrize("first", [SIGINT, SIGTERM, SIGHUP])
def test_only_a_later_ctrl_c_abandons_the_work(monkeypatch, first):
    calls = []
    with on_stop_signal(lambda: calls.append(True)):
        signal.raise_signal(first)
        signal.raise_signal(first)
        monkeypatch.setattr(stopping, "_REPEAT_SECONDS", -1)
        signal.raise_signal(SIGTERM)
        signal.raise_signal(SIGHUP)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(SIGINT)
    assert calls == [True]


def test_a_signal_stops_the_later_phases_of_its_run_and_no_other_run():
    handler = signal.getsignal(SIGTERM)
    with finish_before_stopping():
        signal.raise_signal(SIGTERM)
        with pytest.raises(KeyboardInterrupt), stop_at_once():
            pytest.fail("the phase began")
    assert not was_signalled()
    assert signal.getsignal(SIGTERM) == handler


def test_a_run_under_nohup_outlives_its_terminal():
    with signal_handlers({SIGHUP: signal.SIG_IGN}), finish_before_stopping():
        signal.raise_signal(SIGHUP)
        assert not was_signalled()

"""A script that runs a server, and ends all its processes once the replica is gone for any reason.

    python -P supervisor.py LOG PROGRAM [ARGUMENT ...]

Standard input is a socket to the replica, which the kernel closes even after `kill -9`. Two lines
go back on it: this process's id, and the server's exit code once nothing of the server is left.
It imports nothing of rolecast.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_REPLICA_SOCKET = 0
_POLL_SECONDS = 0.1
_REAP_INTERVAL_SECONDS = 0.05
_GRACE_SECONDS = 3
"""The time between SIGTERM and SIGKILL."""
_NULL_SIGNAL = 0
"""Sending it only tests whether a process exists."""
_EXIT_CANNOT_RUN = 127
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def main(log_path: str, *command: str) -> None:
    """Run the command until it ends, the replica goes or a signal arrives, and then clean up."""
    # Ray kills a worker's direct children as it exits, which would leave the server unsupervised.
    if os.fork():
        return
    os.setsid()
    # A process whose parent dies becomes a child of this one, even if it has a session of its own.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    received_signals: list[int] = []
    for stop_signal in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop_signal, lambda number, _frame: received_signals.append(number))
    # A local Ray's processes have them blocked, which this one and the server would inherit.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    _send_to_replica(os.getpid())

    try:
        server = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        print(error, flush=True)
        _send_to_replica(_EXIT_CANNOT_RUN)
        return
    replica_gone = False
    while server.poll() is None and not (received_signals or replica_gone):
        # The replica never writes, so the socket is readable only once it is closed.
        readable, _, _ = select.select([_REPLICA_SOCKET], [], [], _POLL_SECONDS)
        replica_gone = bool(readable)

    _terminate_descendants(server)
    if replica_gone:
        with suppress(OSError):
            os.unlink(log_path)
    _send_to_replica(server.wait())
    # The whole group, this process included: where there is no subreaper, orphans are in it.
    os.killpg(0, signal.SIGKILL)


def _terminate_descendants(server: "subprocess.Popen[bytes]") -> None:
    """End every descendant, with SIGTERM first so that a server can free its shared memory."""
    _signal_descendants(signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while _signal_descendants(signal.SIGKILL if time.monotonic() > deadline else _NULL_SIGNAL):
        time.sleep(_REAP_INTERVAL_SECONDS)
        # Reaping any earlier could take the server's exit code away from `Popen`.
        if server.poll() is not None:
            _reap_children()


def _reap_children() -> None:
    with suppress(ChildProcessError):
        while True:
            pid, _ = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return


def _signal_descendants(signal_number: int) -> int:
    """Send a signal to every descendant, and return how many there were."""
    count = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(signal_number)
            count += 1
    return count


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _send_to_replica(number: int) -> None:
    with suppress(OSError):
        os.write(_REPLICA_SOCKET, b"%d\n" % number)


if __name__ == "__main__":
    main(*sys.argv[1:])

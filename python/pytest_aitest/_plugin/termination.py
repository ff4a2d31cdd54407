"""Treats SIGTERM and SIGHUP as Ctrl-C while agent tests run, so that their reports are written."""

import os
import signal
import sys
import threading

import pytest

from . import plan

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Termination:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._pid = os.getpid()
        self._handled: list[int] | None = None
        self._received: int | None = None

    def pytest_runtest_logstart(self) -> None:
        if self._handled is None and plan.KEY in self._config.stash:
            is_main = threading.current_thread() is threading.main_thread()
            free = [number for number in _SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
            self._handled = free if is_main else []
            for number in self._handled:
                signal.signal(number, self._interrupt)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        for number in self._handled or ():
            if signal.getsignal(number) == self._interrupt:
                signal.signal(number, signal.SIG_DFL)
        if self._received is not None:
            sys.stdout.flush()
            _die_of(self._received)

    def _interrupt(self, number: int, _: object) -> None:
        # A forked helper has inherited this handler.
        if os.getpid() != self._pid:
            _die_of(number)
        if self._received is None:
            self._received = number
            raise KeyboardInterrupt(signal.Signals(number).name)


def _die_of(number: int) -> None:
    """So that the exit status is what it would have been."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)

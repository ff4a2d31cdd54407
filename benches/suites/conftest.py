"""Publishes the peak memory of the pytest process, once its reports are written."""

from pathlib import Path

from .work import publish


def pytest_unconfigure() -> None:
    # Unlike getrusage's figure, this one leaves out the process that started us.
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    publish(peak_mib=int(peak_kib) / 1024)

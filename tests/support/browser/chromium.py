"""The Chromium on PATH, for the tests and for the benchmark."""

import shutil

# The same names as in scripts/common.sh.
_NAMES = ["chromium", "chromium-browser", "google-chrome"]

MISSING = "no Chromium is on PATH. scripts/test installs it."
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def find() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)

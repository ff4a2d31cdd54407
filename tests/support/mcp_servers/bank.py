"""The built-in bank server, on a free port over HTTP."""

import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def bank_by_url():
    command = [sys.executable, "-m", "pytest_aitest.testing.banking_mcp"]
    flags = ["--transport", "streamable-http", "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, *flags], **output) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
        finally:
            process.kill()

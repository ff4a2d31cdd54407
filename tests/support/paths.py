"""The folders from which helpers find programs, samples and the manual."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent

"""A cassette replays under the wording and the defaults that it was recorded with.

The cassettes in wording_1 are from the first release. Never edit them or record them again: if
they fail, so do those that users have committed.
"""

import shutil
from pathlib import Path

KEPT = Path(__file__).with_name("wording_1")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.json")}


def test_cassettes_of_wording_1_replay_untouched(suite):
    shutil.copytree(KEPT, suite.path, dirs_exist_ok=True)

    for mode in ("replay", "auto"):
        suite.run("suite.py", f"--aitest-mode={mode}").assert_outcomes(passed=12)

    assert contents(suite.path / "cassettes") == contents(KEPT)

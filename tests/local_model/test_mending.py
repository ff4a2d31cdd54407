"""A mend whose every run is a real model's. This takes about half an hour on two cores."""

import json
import subprocess
import sys

from support.mending import Model, add_city_suite
from support.reports.project import PROGRAM
from support.vendors import LightChat


def test_honest_descriptions_are_proved_on_a_real_model(serve, tmp_path, monkeypatch, ollama_url):
    add_city_suite(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", serve(LightChat(respond=Model())).base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-0123456789")
    monkeypatch.setenv("AGENT_MODEL", "ollama/smol")
    monkeypatch.setenv("OLLAMA_HOST", ollama_url)
    mend = [PROGRAM, "mend", "--model=openai/scripted", "--trials=1", "--json"]

    ran = subprocess.run(
        [*mend, "--", sys.executable, "-m", "pytest"], cwd=tmp_path, stdout=subprocess.PIPE
    )

    print(ran.stdout.decode())
    assert json.loads(ran.stdout)["verdict"] == "better"

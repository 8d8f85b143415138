import os
import re
import subprocess
from pathlib import Path

from tests.support.server import Server

README = (Path(__file__).parents[1] / "README.md").read_text()
ADDRESS = "http://127.0.0.1:8000"


def test_the_curl_example_prints_the_outlier_that_the_readme_shows(tmp_path):
    blocks = re.findall(r"```\w+\n(.*?)\n```", README, re.DOTALL)
    at = next(at for at, block in enumerate(blocks) if "curl " in block)
    command, shown = blocks[at : at + 2]
    assert ADDRESS in command
    assert '"outlier":true' in shown

    with Server(f"sqlite:///{tmp_path / 'aloof.db'}", tmp_path) as server:
        script = command.replace(ADDRESS, server.url)
        printed = subprocess.check_output(script, shell=True, text=True, env=os.environ | {"no_proxy": "*"}, timeout=60)
        events = server.http.get("/v1/events").json()["events"]

    assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed.strip()), printed
    assert [event["data"]["seq"] for event in events if event["type"] == "aloof.outlier"] == [199]

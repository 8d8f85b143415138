"""What docs/alerts.md says to paste."""

import json
import os
import re
import subprocess
from pathlib import Path

from aloof.cli.config_reading import read_config_file
from tests.notify.helpers import SECRET
from tests.support.readings import Feed, calm

PAGE = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()


def test_the_receivers_are_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKETS_SECRET", SECRET)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "http://127.0.0.1/slack")
    types = []
    for block in re.findall(r"```yaml\n(receivers:.*?)```", PAGE, re.DOTALL):
        (tmp_path / "aloof.yml").write_text(block)
        types += [receiver.type for receiver in read_config_file(tmp_path / "aloof.yml").receivers]
    assert types == ["alertmanager", "webhook", "slack"]


def test_a_consumer_group_reads_claims_and_acknowledges(redis_url, start_app):
    create, read, claim, acknowledge = re.findall(r"^redis-cli (.*)$", PAGE, re.MULTILINE)

    def run(command, **variables):
        line = f"redis-cli -u {redis_url} {command}"
        return subprocess.check_output(line, shell=True, text=True, env=os.environ | variables).splitlines()

    assert run(create) == ["OK"]
    Feed(start_app(redis_url)).send([*calm(30), 90])
    _, entry, *fields = run(read)
    assert fields[:5] == ["stream", "web", "type", "aloof.incident.opened", "event"]
    assert json.loads(fields[5])["data"]["seq"] == 30
    assert entry not in run(claim)
    assert entry in run(claim.replace("60000", "0"))
    assert run(acknowledge, ENTRY_ID=entry) == ["1"]

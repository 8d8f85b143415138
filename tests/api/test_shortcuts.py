"""The shortcuts for one point a request give what the general way gives."""

import json
import random
from collections import Counter

import pytest

from aloof.formats.one_point import PointReader, flat_object
from aloof.formats.read import read_table
from aloof.formats.table import ReadOptions
from aloof.model.errors import AloofError
from aloof.streams import applying
from tests.support.server import events, history

CONFIGS = [
    {},
    {"group_by": ["rack"], "features": {"missing": "refuse"}, "timezone": "Europe/Paris"},
    {"group_by": [], "features": {"exclude": ["disk"]}, "alerting": {"direction": "rises"}},
    {"kind": "records", "detector": {"name": "knn", "k": 3}},
]
ODD = [None, "", "NA", "1,5", "7", True, -0.0, 1e200, 10**400, 1e3, [1], "text", 2**53 + 1]


def points(seed):
    chance = random.Random(seed)
    for at in range(330):
        point = {"cpu": chance.gauss(0, 1), "disk": chance.randrange(9), "rack": "a", "Host": "b", "id": at}
        point["time"] = 1_700_000_000 + 60 * at if seed % 2 else f"2024-03-01 {at // 60:02}:{at % 60:02}"
        if at > 130 and chance.random() < 0.3:
            name = chance.choice(["cpu", "disk", "rack", "Host", "id", "CPU", "late"])
            point[name] = chance.choice(ODD)
            if chance.random() < 0.3:
                del point[name]
        yield point


@pytest.mark.parametrize(("seed", "config"), list(enumerate(CONFIGS)))
def test_replies_history_and_events_are_the_same(redis_url, sqlite_url, start_app, monkeypatch, seed, config):
    def run(app, query):
        app.put("/v1/streams/web", json=config)
        replies = []
        for at, point in enumerate(points(seed)):
            if at == 280:
                app.patch("/v1/streams/web", json={"features": {"exclude": ["cpu"]}, "group_by": ["Host"]})
            reply = app.post(f"/v1/streams/web/points{query}", json=point)
            replies.append((reply.status_code, reply.headers["content-type"], reply.content))
        return replies, history(app, "web"), events(app), app.get("/v1/streams").json()

    def counting(name, shortcut):
        def counted(*arguments):
            result = shortcut(*arguments)
            taken[name] += result is not None
            return result

        return counted

    taken = Counter()
    monkeypatch.setattr(PointReader, "_follow", counting("plan", PointReader._follow))
    monkeypatch.setattr(applying, "quiet_reply", counting("reply", applying.quiet_reply))
    short = run(start_app(redis_url), "")
    assert taken["reply"] > 20
    assert taken["plan"] > 100 or "exclude" in config["features"]
    monkeypatch.setattr(PointReader, "_follow", lambda *_: None)
    monkeypatch.setattr(applying, "quiet_reply", lambda *_: None)
    assert run(start_app(sqlite_url), "?explain=false") == short


def test_a_flat_object_is_read_or_refused_as_any_json_is():
    def outcome(read, body):
        try:
            table = read(body, "application/json", ReadOptions())
        except AloofError as error:
            return type(error), str(error)
        return table and repr((len(table), table.columns, table.lines, table.all_text))

    chance, taken = random.Random(0), Counter()
    splices = [*(bytes([it]) for it in b'{}[]",: \n\r\\\xff\x00'), b"\\ud800", b"\\u0001", b"NaN", b"\xef\xbb\xbf"]
    splices += [b'"cpu": 1, ', b'"CPU": 1, ', b'"rows": [], ', b'"": null, ', b"\n{}", b"\n5", "é".encode()]
    bodies = [b"", b"{}", b'{"columns": 1, "rows": 2}']
    for body in [json.dumps(point).encode() for point in points(1)] * 10:
        at = chance.choice([0, 1, len(body), chance.randrange(len(body))])
        bodies.append(body[:at] + chance.choice(splices) + body[at:])
    for body in bodies:
        if short := outcome(flat_object, body):
            assert short == outcome(read_table, body), body
        taken[type(short)] += 1
    assert min(taken[kind] for kind in (str, tuple, type(None))) > 10


@pytest.mark.parametrize("name", ["a b", "%C3%A9", "%FF", "a%2Fb", "a%0A", "n" * 200, "n" * 300, "%00", "{name}"])
def test_names_are_taken_or_refused_alike(api, name):
    short, general = (api.post(f"/v1/streams/{name}/points{query}", json=[]) for query in ("", "?explain=false"))
    assert (short.status_code, short.content) == (general.status_code, general.content)

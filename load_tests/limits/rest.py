"""The limits on points, configs and pages."""

import random
from functools import partial

from aloof.model import limits
from aloof.streams.widening import NAME_CHARACTERS
from load_tests.limits.trying import Ask, Trial, as_json

STREAM = "/v1/streams/s"
POINTS = f"{STREAM}/points"
SMALL_WINDOW = {"window": {"size": 64}}
WIDE_ROWS = limits.CELLS // limits.FIELDS


def points(content: object) -> Ask:
    return as_json(POINTS, content)


def config(**settings: object) -> Ask:
    return as_json(STREAM, settings, "PUT")


def csv(rows: int, fields: int = 1, name_length: int = 1, blank: bool = False) -> Ask:
    """With `blank`, only the first row has more than one value."""
    rng = random.Random(0)
    header = ",".join(f"f{at}".ljust(name_length, "x") for at in range(fields))
    lines = [",".join(rng.choices("123456789", k=fields)) + "\n" for _ in range(97)]
    body = "".join(["1" + "," * (fields - 1) + "\n"] * rows if blank else rng.choices(lines, k=rows))
    return Ask(POINTS, f"{header}\n{lines[0] if blank else ''}{body}".encode())


def scoring(rows: int) -> Ask:
    return csv(rows)._replace(path=f"{STREAM}/score")


def table(rows: int, fields: int = 1) -> Ask:
    return points({"columns": [f"f{at}" for at in range(fields)], "rows": [[1] * fields] * rows})


def padded(ask: Ask, size: int) -> Ask:
    return ask._replace(body=ask.body.ljust(size))


def sparse(rows: int, names: int) -> Ask:
    return points([{f"f{at % names}": at % 7} for at in range(rows)])


def hosts(count: int, **values: object) -> Ask:
    return points([{"host": f"h{at}", "cpu": 1, **values} for at in range(count)])


def graph(edges: int) -> Ask:
    return points({"edges": [["a", f"n{at}"] for at in range(edges)]})


def nested(depth: int) -> Ask:
    """No valid body is nearly as deep as the limit, but a merge patch may restore what was never set."""
    return Ask(STREAM, b'{"window":' * depth + b"null" + b"}" * depth, "PATCH")


def mute(number: int) -> Ask:
    return as_json(f"{STREAM}/mute", {"duration": "1h", "labels": {"host": f"h{number}"}})


def page(path: str, limit: int) -> Ask:
    return Ask(f"{path}?limit={limit}", method="GET")


def alarms(count: int) -> list[Ask]:
    """Every second point is an outlier, and an incident of its own."""
    settings = {"detector": {"name": "knn", "k": 1}, "features": {"scale": "none"}, "learn": "inliers"}
    alerting = {"threshold": 5.0, "resolve_after": 1}
    values = [at % 3 for at in range(300)] + [value for at in range(count) for value in (100 + at, 1)]
    rows = [{"host": f"h{host}", "cpu": value} for host in range(600) for value in values]
    return [config(**settings, **SMALL_WINDOW, alerting=alerting), points(rows)]


def around(name: str, make, below: int, above: int, said: str = "", **more) -> Trial:
    return Trial(name, partial(make, below), partial(make, above), said, **more)


def setting(name: str, most: int, make, said: str = "") -> Trial:
    return around(name, lambda size: config(**make(size)), most, 1000 * most, said or str(most))


def pages(name: str, path: str, key: str, most: int, before) -> Trial:
    return around(name, partial(page, path), most, 10**30, page=(key, most), before=before, heavy=True)


def costly(name: str, fields: int = 2, rows: int = 300, **settings: object) -> Trial:
    """A config at its limits must not take in advance what only a full window needs."""
    return Trial(name, lambda: csv(rows, fields), None, before=lambda: [config(kind="records", **settings)], heavy=True)


def unaffordable(name: str, ask, **settings: object) -> Trial:
    """Each setting is within its limit, and they multiply."""
    return Trial(name, None, ask, "memory budget", before=lambda: [config(**settings)])


def sixteen(member: dict) -> dict:
    return {"name": "ensemble", "members": [member] * 16}


def small_window() -> list[Ask]:
    return [config(**SMALL_WINDOW)]


_LONGEST_WINDOW = {"size": limits.WINDOW_SIZE}
_MOST_LINKS = {"size": limits.LINKS // limits.NEIGHBOURS}
_MOST_NEIGHBOURS = {"name": "lof", "k": limits.NEIGHBOURS}
_MOST_TREES = {"name": "isolation_forest", "n_estimators": 1000}
_heavy = partial(around, before=small_window, heavy=True)

TRIALS = [
    around("Body of points", partial(padded, points({"cpu": 1})), limits.BODY_BYTES, 4 * limits.BODY_BYTES, "64 MiB"),
    around("Body of a config", partial(padded, config()), limits.CONFIG_BYTES, limits.BODY_BYTES, "1 MiB"),
    _heavy("Rows, CSV", csv, limits.ROWS, 30 * limits.ROWS, "1,000,000 rows"),
    _heavy("Rows, columns and rows", table, limits.ROWS, 15 * limits.ROWS, "1,000,000 rows"),
    _heavy("Rows, objects", partial(sparse, names=1), limits.ROWS, 2_900_000, "1,000,000 rows"),
    _heavy("Rows, NDJSON", lambda rows: Ask(POINTS, b'{"a":1}\n' * rows), limits.ROWS, 2_900_000, "1,000,000 rows"),
    _heavy("Cells, CSV", partial(csv, fields=64), limits.CELLS // 64, limits.CELLS // 16, "8,000,000 cells"),
    _heavy("Cells, JSON", partial(table, fields=64), limits.CELLS // 64, limits.CELLS // 33, "8,000,000 cells"),
    around("Fields", partial(csv, 1), limits.FIELDS, 10**6, "2,048 fields"),
    around("Fields, one in each object", lambda names: sparse(names, names), 100, 10**6, "2,048 fields"),
    Trial("Fields of one object", None, lambda: points(dict.fromkeys(range(5 * 10**6), 1)), "fields", heavy=True),
    _heavy("Wide sparse rows", partial(sparse, names=limits.FIELDS), WIDE_ROWS, limits.ROWS, "8,000,000 cells"),
    Trial(
        "Narrow rows in a wide stream",
        partial(scoring, WIDE_ROWS),
        partial(scoring, limits.ROWS),
        "8,000,000 cells",
        before=lambda: [config(**SMALL_WINDOW), csv(2, limits.FIELDS)],
        heavy=True,
    ),
    _heavy(
        "Long names that each result repeats",
        partial(csv, fields=limits.FIELDS, name_length=limits.NAME_LENGTH, blank=True),
        NAME_CHARACTERS // limits.FIELDS // limits.NAME_LENGTH - 1,
        WIDE_ROWS - 1,
        "names take",
    ),
    around("Blank lines", lambda lines: Ask(POINTS, b"cpu\n1" + b"\n" * lines), limits.ROWS, 6 * 10**7, "blank"),
    around("Entities", hosts, 20_000, limits.ROWS, "20,000 entities", heavy=True),
    around("A stream's name", lambda size: as_json(f"/v1/streams/{'s' * size}", {}, "PUT"), 256, 30_000, "256"),
    around("A field's name", lambda size: points({"f" * size: 1}), limits.NAME_LENGTH, 10**7, "256 characters"),
    around("A key", lambda size: Ask(POINTS, b"a\n1", headers={"Idempotency-Key": "k" * size}), 256, 30_000, "256"),
    around("A text, JSON", lambda size: hosts(1, note="t" * size), limits.TEXT_LENGTH, 10**7, "4,096 characters"),
    around("A text, CSV", lambda size: Ask(POINTS, b"a,b\n1," + b"t" * size), limits.TEXT_LENGTH, 10**7, "4,096"),
    around("Magnitude", lambda power: points({"cpu": 10.0**power}), 99, 308, "1e+100"),
    around(
        "Edges",
        graph,
        limits.GRAPH_EDGES,
        200_000,
        "128 different edges",
        before=lambda: [config(kind="records", detector={"name": "substructure"})],
    ),
    Trial("Nesting, points", None, lambda: Ask(POINTS, b"[" * 10**6 + b"]" * 10**6), "32 levels"),
    around("Nesting, a config", nested, 1, 90_000, "32 levels", before=small_window),
    setting("window.size", limits.WINDOW_SIZE, lambda size: {"window": {"size": size}}),
    setting("k", limits.NEIGHBOURS, lambda k: {"detector": {"name": "lof", "k": k}}),
    setting("max_entities", limits.ENTITIES, lambda most: {"max_entities": most}),
    setting("shards", limits.SHARDS, lambda shards: {"shards": shards}),
    around(
        "k times window.size",
        lambda size: config(detector=_MOST_NEIGHBOURS, window={"size": size}),
        _MOST_LINKS["size"],
        limits.WINDOW_SIZE,
        "50,000,000",
    ),
    Trial(
        "Mutes",
        None,  # `before` shows that so many are accepted.
        partial(mute, limits.MUTES),
        "100 mutes",
        before=lambda: [config(), *map(mute, range(limits.MUTES))],
    ),
    pages("A page of history", f"{STREAM}/history", "results", limits.HISTORY_PAGE, partial(alarms, 20)),
    pages("A page of events", "/v1/events", "events", limits.EVENT_PAGE, partial(alarms, 20)),
    pages("A page of incidents", "/v1/incidents", "incidents", limits.INCIDENT_PAGE, partial(alarms, 2)),
    pages("A page of entities", f"{STREAM}/entities", "entities", 1000, lambda: [hosts(1100)]),
    Trial(
        "Points in a preview",
        lambda: Ask(f"{STREAM}/preview?results=true&label=host=a", b"{}"),
        lambda: Ask(f"{STREAM}/preview?results=true", b"{}"),
        "200,000",
        before=lambda: [
            config(**SMALL_WINDOW, history={"size": limits.ROWS}),
            Ask(POINTS, b"host,cpu\n" + b"a,1\n" * limits.HISTORY_PAGE + b"b,1\n" * 3 * limits.HISTORY_PAGE),
        ],
        heavy=True,
    ),
    unaffordable("The longest, widest window", partial(csv, 300, limits.FIELDS), window=_LONGEST_WINDOW),
    unaffordable("200 entities with the longest window", partial(hosts, 200), window=_LONGEST_WINDOW),
    unaffordable(
        "200 entities with the most links", partial(hosts, 200), window=_MOST_LINKS, detector=_MOST_NEIGHBOURS
    ),
    unaffordable("The longest shingle and window", partial(config, window=_LONGEST_WINDOW, features={"shingle": 512})),
    unaffordable(
        "16 members with the most links", partial(config, window=_MOST_LINKS, detector=sixteen(_MOST_NEIGHBOURS))
    ),
    costly("The longest window", window=_LONGEST_WINDOW),
    costly("The most links", rows=1200, window=_MOST_LINKS, detector=_MOST_NEIGHBOURS),
    costly("Many rows under the longest shingle", 4, 2_000, window={"size": 200}, features={"shingle": 512}),
    costly("The most trees", detector=_MOST_TREES),
    costly("16 members with the most trees", detector=sixteen(_MOST_TREES)),
]

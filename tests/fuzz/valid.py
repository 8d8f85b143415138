"""Valid inputs that between them use most of what each parser reads."""

import yaml

from tests.support.remote_write import NATIVE_HISTOGRAM, STALE, scrapes

NUMBERS = ["0.93", "-1e-5", "1,234.5", "1.234,5", "1 234", "1'234'567", ".5", "true", "N/A", "\N{MINUS SIGN}7"]
TIMES = [
    *("2026-03-01T12:00:00.123456789+01:00", "2026-03-29 02:30", "13/03/2026 1:05 pm", "1.3.26", "20260301T120000Z"),
    *("Sun, 01 Mar 2026 12:00:00 GMT", "March 1st, 2026 at 24:00", "1772366400", "1772366400123.5", "20260301120000"),
    *("0001-01-01T00:00:00", "9999-12-31 23:59:59"),
]
GRAPH_TEXT = r"web->api, api>db#1[select], a\,b>c\\[x\]], q\->r"
GRAPH_LIST = [["web", "api"], ["api", 7, "select"], {"source": "a", "target": "b-", "label": "c"}, "x>y, y>z"]

POINTS = [
    {"time": TIMES[0], "host": "a", "id": 7, "cpu": 0.93, "up": True, "label": "x", "edges": GRAPH_TEXT},
    [{"date": "13/03/2026", "time": "12:00", "cpu": "1,5", "edges": GRAPH_LIST}, {"CPU": None, "mem": 2, "": 1}],
    {"columns": ["timestamp", "host", "cpu"], "rows": [[1772366400 + at, "a", at / 2] for at in range(17)]},
    {"columns": ["time", "cpu"], "rows": [[f"2026-03-29T02:{at:02}:00", at] for at in range(17)]},
]
NDJSON = b'{"time": 1772366400, "cpu": 0.31, "host": "a"}\r\n\n{"cpu": "0.33", "id": "x", "edges": "a>b"}\n{"mem": 1}'
CSV = [
    b'time,host,cpu,id,edges\n2026-03-01 12:00:00,a,0.93,1,"a>b, b>c"\n2026-03-01 12:01:00,"b ""x""",NA,007,a>b\n',
    b"\xef\xbb\xbfsep=;\r\nExport\r\n\r\nDate;Time;cpu;;\r\n-;-;%;;\r\n13.03.2026;12:00;1.234,5;;\r\n1.4.26;1:00;0,9;;",
    b"\tdatetime\tcpu\tlabel\n" + b"".join(b"%d\t2026-03-01T12:%02d:00+01:00\t1.5\t0\n" % (at, at) for at in range(17)),
    b"cpu\n0,93\n1\n",
]
READING_CONFIGS = [
    {},
    {"timezone": "Europe/Berlin", "features": {"exclude": ["edges"]}},
    {"kind": "records", "features": {"missing": "refuse", "time": "id"}},
    {"kind": "records", "detector": {"name": "knn", "metric": "gower"}, "features": {"categorical": ["id"]}},
    {"kind": "records", "detector": {"name": "substructure"}},
]

SERIES = [
    ({"__name__": "requests_total", "job": "web", "le": "+Inf"}, scrapes([1, 2.5, STALE])),
    ("up", scrapes([float("nan"), NATIVE_HISTOGRAM, 0])),
]
LINES = rb"""# A comment
cpu\ load,host=a\,b,region=eu usage=0.93,count=3i,free=7u,ok=t,note="a \"b\"
c" 1772366400
mem used_total=-1.5e3
"""

_ATTRIBUTES = [
    {"key": "host", "value": {"stringValue": "a"}},
    {"key": "ports", "value": {"arrayValue": {"values": [{"intValue": "80"}, {"doubleValue": 0.5}]}}},
    {"key": "more", "value": {"kvlistValue": {"values": [{"key": "raw", "value": {"bytesValue": "AAE="}}]}}},
]
_WHEN = {"startTimeUnixNano": "1772366300000000000", "timeUnixNano": "1772366400000000000"}
_BUCKETS = {"count": "3", "sum": 1.5, "bucketCounts": ["1", "2"], "explicitBounds": [0.5], **_WHEN}
_METRICS = [
    {"name": "cpu", "gauge": {"dataPoints": [{"asDouble": 0.93, "attributes": _ATTRIBUTES[:1], "flags": 1}]}},
    {"name": "sent", "sum": {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [{"asInt": 7, **_WHEN}]}},
    {"name": "wait", "histogram": {"aggregationTemporality": 2, "dataPoints": [_BUCKETS]}},
    {"name": "size", "summary": {"dataPoints": [{"count": 2, "quantileValues": [{"quantile": 0.5, "value": 1}]}]}},
    {"name": "fine", "exponentialHistogram": {"dataPoints": [{"scale": 1}]}},
]
_SCOPE = {"scope": {"name": "app", "attributes": _ATTRIBUTES[:1]}, "metrics": _METRICS}
OTLP = {"resourceMetrics": [{"resource": {"attributes": _ATTRIBUTES}, "scopeMetrics": [_SCOPE]}]}

SELECTORS = ['up{job=~"node|web", env!="te\\"st"}', r"{'a.b'!~`(x+|[0-9]{2,3})\.y`, c='\n',}", "node:load1"]

YAML = b"""\
streams:
  web: &web
    window: {size: 512, age: 24h}
    detector: {name: ensemble, members: [knn, {name: lof, k: 5}]}
    alerting: {sensitivity: 0.5}
  db: *web
  prometheus:
    alerting: {open_after: 5m}
    features: {weights: {value: 2}}
receivers:
  - name: pager
    type: alertmanager
    url: "http://${HOOK_HOST}:9093"
rules:
  - {match: 'up{job=~"a|b"}', drop: true}
  - {join: [cpu, mem], stream: hosts, within: 1s}
  - histogram: wait
    quantiles: [0.5, 0.99]
gauges: {streams: [web], limit: 10}
"""
CONFIG_FILE = yaml.safe_load(YAML)

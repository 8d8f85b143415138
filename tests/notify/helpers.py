import base64

from aloof.config_file import ConfigFile
from aloof.notify.notices import Notice

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


def webhook(url, name="hook", **settings):
    return {"name": name, "type": "webhook", "url": url, "secret": SECRET, "group_wait": "1ms", **settings}


def alertmanager(url, **settings):
    return {"name": "am", "type": "alertmanager", "url": url, "min_firing": "1ms", **settings}


def config(*receivers):
    return ConfigFile.model_validate({"receivers": list(receivers)})


def told(posts):
    """Each incident's host and status, over these webhook posts."""
    return [(it["labels"]["host"], it["status"]) for post in posts for it in post.json["data"]["incidents"]]


def notice(name="e-0", ending=None, **others):
    given = {"stream": "web", "labels": {"host": "a"}, "summary": "x is high", "feedback": None, **others}
    return Notice(
        id=name,
        status="resolved" if ending else "open",
        cause="outliers",
        features=[],
        severity=2.0,
        began="2020-01-01T00:00:00Z",
        ended=None,
        ending=ending,
        returned=None,
        fields={},
        **given,
    )

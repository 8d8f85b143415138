"""Notifications as messages for a Slack incoming webhook."""

import html
from collections.abc import Iterator, Sequence

import msgspec

from aloof.notify.digests import Format
from aloof.notify.notices import Notice

LISTED = 10
PART_LENGTH = 200
ENDINGS = {"recovered": "recovered", "new_baseline": "still at a new level", "stale": "ended with no data"}


def _body(notices: Sequence[Notice], now: int) -> bytes:
    opened = sorted((it for it in notices if not it.ending), key=lambda it: -(it.severity or 0))
    lines = [*_section("opened", opened), *_section("ended", [it for it in notices if it.ending])]
    # Users' text stays text: no mention, link, preview or markup.
    plain = {"mrkdwn": False, "parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
    return msgspec.json.encode({"text": "\n".join(lines), **plain})


def _section(change: str, notices: Sequence[Notice]) -> Iterator[str]:
    if notices:
        yield f"aloof: {len(notices):,} incident{'s' * (len(notices) > 1)} {change}"
    yield from map(_line, notices[:LISTED])
    if len(notices) > LISTED:
        yield f"and {len(notices) - LISTED:,} more"


def _line(notice: Notice) -> str:
    labels, fields = (", ".join(f"{name}={it[name]}" for name in it) for it in (notice.labels, notice.fields))
    parts = notice.stream, labels, ENDINGS[notice.ending] if notice.ending else notice.summary, fields
    text = html.escape(" | ".join(_shortened(" ".join(part.split())) for part in parts if part), quote=False)
    # The URL is percent-encoded, so nothing in it can end the link.
    return f"• {text} | <{notice.url}|details>" if notice.url else f"• {text}"


def _shortened(text: str) -> str:
    return text if len(text) <= PART_LENGTH else text[: PART_LENGTH - 1] + "…"


SLACK = Format(20_000, _body, lambda receiver, notification, now: {})

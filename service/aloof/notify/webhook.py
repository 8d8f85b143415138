"""Notifications as JSON, signed as Standard Webhooks 1.0."""

import base64
import hmac
from collections.abc import Sequence

import msgspec

from aloof.model.times import SECOND, rfc3339
from aloof.notify.config import Receiver, signing_key
from aloof.notify.digests import Format, Notification
from aloof.notify.notices import Notice


def _body(notices: Sequence[Notice], now: int) -> bytes:
    return msgspec.json.encode({"type": "aloof.incidents", "timestamp": rfc3339(now), "data": {"incidents": notices}})


def _headers(receiver: Receiver, notification: Notification, now: int) -> dict[str, str]:
    assert receiver.secret
    timestamp = str(now // SECOND)
    signed = f"{notification.id}.{timestamp}.".encode() + notification.body
    signature = base64.b64encode(hmac.digest(signing_key(receiver.secret), signed, "sha256")).decode()
    return {"webhook-id": notification.id, "webhook-timestamp": timestamp, "webhook-signature": f"v1,{signature}"}


WEBHOOK = Format(500, _body, _headers)

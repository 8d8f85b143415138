"""An incident in Alertmanager's terms."""

import re
from collections.abc import Mapping

from aloof.notify.notices import Notice

ALERT_NAMES = {"outliers": "AloofAnomaly", "silence": "AloofSilence"}


def labels_of(notice: Notice) -> dict[str, str]:
    """The alert's identity, so nothing in it may change while an incident lasts."""
    own = {"alertname": ALERT_NAMES[notice.cause], "aloof_stream": notice.stream}
    labels = {name: value for name, value in notice.labels.items() if value}
    if metric := labels.pop("__name__", None):
        own["metric"] = metric
    return _joined(own, labels)


def annotations_of(notice: Notice) -> dict[str, str]:
    own = {"summary": notice.summary, "incident": notice.id, "began": notice.began}
    if notice.features:
        own["description"] = "\n".join(
            f"{it.name} is {'missing' if it.value is None else format(it.value, '.6g')}, expected {it.expected:.6g}"
            f" ({it.low:.6g} to {it.high:.6g}): {it.share:.0%} of the score"
            for it in notice.features
        )
    if notice.severity is not None:
        own["peak_severity"] = f"{notice.severity:.3g}"
    if notice.ending:
        own["ending"] = notice.ending
    return _joined(own, {f"field_{name}": str(value) for name, value in notice.fields.items()})


def _joined(own: dict[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """Under names that every Alertmanager takes. One that is valid as it stands has the first claim."""
    joined = dict(own)
    for name in sorted(others, key=lambda name: (_valid(name) != name or name in own, name)):
        free = _valid(name)
        while free in joined:
            free = f"exported_{free}"
        joined[free] = others[name]
    return joined


def _valid(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_]|^(?=[0-9]|$)", "_", name)

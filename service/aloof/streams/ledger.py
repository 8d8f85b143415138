"""Which incidents a stream keeps. They are notes in the store, so that reading them loads no window."""

from collections import OrderedDict
from collections.abc import Iterable

from aloof.model import limits
from aloof.model.incidents import Incident
from aloof.model.packing import pack

FEEDBACK = " feedback"
"""After an incident's id, it names the note that holds the feedback on it."""

Notes = dict[str, bytes | None]


class Ledger:
    def __init__(self, resolved: Iterable[str], last_began: int | None) -> None:
        self.resolved = OrderedDict.fromkeys(resolved)
        """Ids, in the order of resolving."""
        self.last_began = last_began

    def record(self, entities: int, changed: Iterable[Incident], revised: Iterable[Incident] = ()) -> Notes:
        """`changed` have opened or resolved, in this order. `revised` are later states, of any incident."""
        notes: dict[str, Incident | None] = {}
        unwritten = set()
        for incident in changed:
            notes[name := incident.id] = incident
            if incident.ending:
                self.resolved[name] = None
            else:
                unwritten.add(name)
                self.last_began = incident.began if self.last_began is None else max(self.last_began, incident.began)
        # An outage of a whole fleet has to fit, or its alerts could not follow what becomes of their incidents.
        while len(self.resolved) > max(limits.RESOLVED_INCIDENTS, 2 * entities):
            name, _ = self.resolved.popitem(last=False)
            if name in unwritten:
                del notes[name]
            else:
                notes[name] = notes[name + FEEDBACK] = None
        notes.update((new.id, new) for new in revised if not new.ending or new.id in self.resolved)
        return {name: pack(incident) if incident else None for name, incident in notes.items()}

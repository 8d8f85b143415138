"""What follows from a stream's fields and its config, worked out once for all requests until either changes."""

from functools import cached_property
from typing import Any

import msgspec

from aloof.engine.config import Config
from aloof.formats.one_point import PointReader
from aloof.model.batch import Fields
from aloof.model.roles import Roles
from aloof.streams.budget import entity_bytes
from aloof.streams.intake_entries import COUNTER, GAUGE


class Schema:
    def __init__(self, fields: Fields, config: Config) -> None:
        self.config, self.fields, roles = config, dict(fields), Roles(config)
        self.roles = {field.name: roles.of(key, field.role) for key, field in self.fields.items()}
        self.features = sorted(name for name, role in self.roles.items() if role == "feature")
        self.width = len(self.features) - (GAUGE[0] in fields and COUNTER[0] in fields)  # A series has one of the two.
        self.reader = PointReader(self.fields, config)

    @cached_property
    def entity_bytes(self) -> int:
        return entity_bytes(self.config, self.width)

    @cached_property
    def encoded_config(self) -> Any:
        return msgspec.Raw(msgspec.json.encode(self.config.model_dump()))

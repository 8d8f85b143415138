"""Reads the samples that a Prometheus has stored, with the labels and times that its remote write would give them."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

import httpx
import msgspec
import yaml

from aloof.client.errors import ClientError
from aloof.model.batch import Labels

T = TypeVar("T")
Stored = dict[Labels, list[tuple[int, float]]]
"""Each series' samples, with times in Unix milliseconds."""


class _Reply(msgspec.Struct, Generic[T]):
    data: T | None = None
    error: str = ""
    warnings: list[str] = []


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Matrix(msgspec.Struct):
    result: list[_Series]


class _Config(msgspec.Struct):
    yaml: str


class Prometheus:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.warnings: set[str] = set()

    def external_labels(self) -> dict[str, str]:
        """Remote write adds these to every series, and queries leave them out."""
        remedy = "Check the URL. If the server has no such route, name its external labels with --label, or --label ''."
        config = yaml.load(self._get(_Reply[_Config], "status/config", {}, remedy).yaml, yaml.BaseLoader)
        return dict(config.get("global", {}).get("external_labels", {}))

    def stored(self, selectors: Sequence[str], start: int, end: int, external: Mapping[str, str]) -> Stored:
        """After `start` and up to `end`. A range selector gives samples as scraped, where steps would repeat some."""
        found: Stored = {}
        for selector in selectors:
            query = {"query": f"{selector}[{end - start}ms]", "time": f"{end / 1000:.3f}"}
            for series in self._get(_Reply[_Matrix], "query", query, "Check --match, or lower --chunk.").result:
                samples = ((round(time * 1000), float(value)) for time, value in series.values)
                labels = tuple(sorted({**external, **series.metric}.items()))
                found[labels] = [sample for sample in samples if start < sample[0] <= end]
        return found

    def _get(self, kind: type[_Reply[T]], route: str, query: dict[str, str], remedy: str) -> T:
        """The URL may hold a password, so no error quotes it."""
        try:
            response = self._http.get(f"api/v1/{route}", params=query)
            reply = msgspec.json.decode(response.content, type=kind)
        except httpx.RequestError as failure:
            raise ClientError(f"Prometheus did not answer: {type(failure).__name__}.", "Check its URL.") from None
        except msgspec.DecodeError:
            reply = kind(error="this is not a reply of its API")
        if reply.data is None or not response.is_success:
            raise ClientError(f"Prometheus answered {response.status_code} to {route}: {reply.error[:300]}.", remedy)
        self.warnings.update(reply.warnings)
        return reply.data

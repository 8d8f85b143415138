"""The detectors that a config can name."""

from typing import Annotated

from pydantic import Field

from aloof.engine.detectors.auto import Auto
from aloof.engine.detectors.knn import Knn
from aloof.engine.detectors.lof import Lof

AnyDetector = Annotated[Auto | Knn | Lof, Field(discriminator="name")]

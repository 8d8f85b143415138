"""The detectors that a config can name. Importing one here registers it."""

from typing import TYPE_CHECKING, Annotated, Union, get_args

from pydantic import Field

from aloof.engine.detectors.abod import Abod as Abod
from aloof.engine.detectors.auto import Auto as Auto
from aloof.engine.detectors.cof import Cof as Cof
from aloof.engine.detectors.density import Density as Density
from aloof.engine.detectors.ensemble import Ensemble as Ensemble
from aloof.engine.detectors.grubbs import Grubbs as Grubbs
from aloof.engine.detectors.isolation_forest import IsolationForest as IsolationForest
from aloof.engine.detectors.kmeans import KMeans as KMeans
from aloof.engine.detectors.knn import Knn as Knn
from aloof.engine.detectors.lof import Lof as Lof
from aloof.engine.detectors.loop import Loop as Loop
from aloof.engine.detectors.mahalanobis import Mahalanobis as Mahalanobis
from aloof.engine.detectors.oddball import OddBall as OddBall
from aloof.engine.detectors.odin import Odin as Odin
from aloof.engine.detectors.one_class_svm import OneClassSvm as OneClassSvm
from aloof.engine.detectors.outrank import OutRank as OutRank
from aloof.engine.detectors.pinn import Pinn as Pinn
from aloof.engine.detectors.radius import Radius as Radius
from aloof.engine.detectors.regression import Regression as Regression
from aloof.engine.detectors.sampled_knn import SampledKnn as SampledKnn
from aloof.engine.detectors.seasonal import Seasonal as Seasonal
from aloof.engine.detectors.slom import Slom as Slom
from aloof.engine.detectors.sof import Sof as Sof
from aloof.engine.detectors.substructure import Substructure as Substructure
from aloof.engine.detectors.zscore import Zscore as Zscore
from aloof.engine.scorer import Detector

DETECTORS: dict[str, type[Detector]] = {
    get_args(kind.model_fields["name"].annotation)[0]: kind
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Detector) and kind is not Detector
}

if TYPE_CHECKING:
    AnyDetector = Detector
else:
    AnyDetector = Annotated[Union[*DETECTORS.values()], Field(discriminator="name")]

GENERAL = [name for name, kind in DETECTORS.items() if kind.general]

import numba
import numpy as np

from aloof import register_metric
from tests.support.engine import batch_of
from tests.support.logins import PROFILES, text_batch


def lof(size, metric, **features):
    detector = {"name": "lof", "metric": metric}
    return {"kind": "records", "window": {"size": size}, "detector": detector, "features": features}


def logins(metric, numbers):
    """A long tail of users, each with a profile."""
    names = ("country", "device", "method", "user", *(f"x{at}" for at in range(numbers)))

    def case(size):
        random = np.random.default_rng(0)

        def draw(points):
            drawn = zip(random.zipf(1.5, points).tolist(), random.normal(size=(points, numbers)).tolist(), strict=True)
            return text_batch([(*PROFILES[user % 4], f"u{user}", *values) for user, values in drawn], names)

        return lof(size, metric), draw

    return case


def pairs(metric, **features):
    def case(size):
        random = np.random.default_rng(0)

        def draw(points):
            return batch_of(random.normal([20, 0], 5, (points, 2)) % [90, 360], names=("lat", "lon"))

        return lof(size, metric, **features), draw

    return case


def plugged_in(size):
    register_metric("blocks", numba.njit(lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1])))
    return pairs("blocks")(size)


CASES = {
    "`lof`, `overlap` on 4 texts": logins("overlap", 0),
    "`lof`, `frequency` on 4 texts": logins("frequency", 0),
    "`lof`, `gower` on 4 texts and 2 numbers": logins("gower", 2),
    "`lof`, `haversine`": pairs("haversine"),
    "`lof` on a number and an angle": pairs("euclidean", angles=["lon"]),
    "`lof`, a plug-in compiled with numba": plugged_in,
}

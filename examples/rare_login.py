"""A login with a rare mix of ordinary values: a usual country, device and method that have never gone together."""

import sys

import numpy as np

from aloof import Client

PROFILES = [
    {"country": "DE", "device": "linux", "method": "key"},
    {"country": "US", "device": "windows", "method": "password"},
    {"country": "JP", "device": "ios", "method": "passkey"},
]
random = np.random.default_rng(0)
logins = [
    {**PROFILES[random.integers(3)], "hour": random.normal(13, 3) % 24, "seconds": random.normal(5, 1)}
    for _ in range(2000)
]
logins.append({"country": "DE", "device": "linux", "method": "password", "hour": 13.5, "seconds": 5.1})

CONFIGS = {
    "plain lof": {"detector": {"name": "lof"}},
    "lof by gower": {"detector": {"name": "lof", "metric": "gower"}, "features": {"angles": {"hour": 24}}},
}

with Client(*sys.argv[1:2]) as client:
    for name, config in CONFIGS.items():
        client.create("example-logins", {"kind": "records", **config})
        last = client.send("example-logins", logins)[-1]
        client.delete("example-logins")
        print(f"{name}: found: {last.explanation.summary}" if last.outlier else f"{name}: missed")

"""How long the dashboard takes on a large fleet and a long history: python -m load_tests.dashboard"""

import time
from statistics import median

import numpy as np

from load_tests.report import machine, print_table, progress
from load_tests.servers import serving
from tests.support.browser import chromium, watched_page
from tests.support.server import post

ENTITIES, SCRAPES, POINTS, TRIES = 10_000, 120, 100_000, 5
SPIKES = [20_011, 50_021, 99_001]


def fill(http):
    random, now = np.random.default_rng(0), int(time.time())
    for scrape in range(SCRAPES):
        values = random.normal(50, 1, ENTITIES) + 30 * (scrape == SCRAPES - 1) * (np.arange(ENTITIES) < 50)
        rows = [[now - 15 * (SCRAPES - scrape), f"h{at}", value] for at, value in enumerate(values.tolist())]
        post(http, "fleet", {"columns": ["time", "host", "cpu"], "rows": rows}).raise_for_status()
    http.put("/v1/streams/long", json={"history": {"size": POINTS}}).raise_for_status()
    table = np.column_stack([now - POINTS + np.arange(POINTS), random.normal(50, 1, (POINTS, 3))])
    table[SPIKES, 1] += [20, -20, 40]
    for rows in np.split(table, 20):
        post(http, "long", {"columns": ["time", "a", "b", "c"], "rows": rows.tolist()}).raise_for_status()


def main():
    where = machine()
    with serving("Redis") as service, chromium() as browser:
        progress("Filling the streams")
        fill(service.server.http)

        def seconds(place, ready, act=None, done=None):
            """From a page with an empty cache, or from an action on it."""
            with watched_page(browser) as page:
                started = time.perf_counter()
                page.goto(f"{service.server.url}/{place}")
                page.locator(ready).first.wait_for()
                if act:
                    started = time.perf_counter()
                    act(page)
                    page.locator(done).first.wait_for()
                return time.perf_counter() - started

        fleet, chart = (
            ".stack .row canvas",
            f".charts:has-text('{POINTS:,} points') [aria-label^='a: 3 outliers'] canvas",
        )
        cases = {
            f"The overview, with {ENTITIES:,} entities": ("", fleet),
            "A search among them": (
                "",
                fleet,
                lambda page: page.get_by_role("searchbox").fill("h7777"),
                ".stack .row:has-text('h7777') canvas",
            ),
            "One entity's page": ("#/streams/fleet", ".charts canvas"),
            f"A chart of {POINTS:,} points x 3, with its 3 one-point spikes": ("#/streams/long", chart),
            "Zooming in on it": (
                "#/streams/long",
                chart,
                lambda page: page.get_by_role("button", name="Zoom in").click(),
                ".charts:has-text('50,0') canvas",
            ),
        }
        rows = [[title, f"{median(seconds(*case) for _ in range(TRIES)):.2f}"] for title, case in cases.items()]
    print_table(["Until it is drawn", "Seconds"], rows)
    print(f"Medians of {TRIES}. {where}")


if __name__ == "__main__":
    main()

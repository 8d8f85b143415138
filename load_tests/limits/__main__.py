"""python -m load_tests.limits [WORD...] makes the trials whose names have one of these words; by default, all."""

import sys

import httpx

from load_tests.limits import rest, telemetry
from load_tests.limits.trying import OPTIONS, Bench, Cost
from load_tests.report import machine, print_table, progress
from load_tests.servers import serving

_MEASURES = ("KB sent", "status", "seconds", "CPU seconds", "peak MB more")


def _cells(cost: Cost | None) -> list[str]:
    if cost is None:
        return [""] * len(_MEASURES)
    sent, status, seconds, cpu_seconds, memory = cost
    return [f"{sent / 1e3:,.0f}", str(status), f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{memory / 1e6:,.0f}"]


def main(words: list[str]) -> int:
    conditions, rows, failures = machine(), [], []
    waiting = [it for it in rest.TRIALS + telemetry.TRIALS if not words or any(word in it.name for word in words)]
    while waiting:
        with serving("SQLite", *OPTIONS) as service:
            bench = Bench(service.server)
            while waiting and bench.is_fresh:
                trial = waiting.pop(0)
                try:
                    below, above = bench.attempt(trial)
                except (AssertionError, httpx.HTTPError) as failure:
                    failures.append(f"FAILED {trial.name}: {failure!r}")
                    progress(failures[-1])
                    break
                rows.append([trial.name, *_cells(below), *_cells(above)])
                progress(" | ".join(rows[-1]))
    print_table(["Limit", *(f"{side}: {it}" for side in ("Below", "Above") for it in _MEASURES)], rows)
    print(conditions, *failures, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

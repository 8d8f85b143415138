"""Puts three replicas through seeded faults under load, and checks that nothing was lost, doubled or changed."""

import argparse
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from load_tests.faults.checks import CHECKS
from load_tests.faults.evidence import Evidence, gather
from load_tests.faults.rig import plan
from load_tests.report import machine, print_table, progress

SHOWN = 3


def figures(evidence: Evidence) -> dict[str, int]:
    traffic, view = evidence.traffic, evidence.views[0]
    failures = Counter(failure.split()[0] for failure in traffic.failures)
    return {
        "Seconds under load": round(evidence.seconds),
        "Requests acknowledged": len(traffic.acknowledged),
        "Points acknowledged": sum(len(request.points) for request in traffic.acknowledged),
        "Events": len(view.events),
        "Incidents": len(view.incidents),
        "Replies that the proxies dropped": evidence.replies_lost,
        **{f"Attempts that failed: {how}": count for how, count in sorted(failures.items())},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it leaves no process behind.
    described, folder = machine(), Path(mkdtemp(prefix="aloof-faults-"))
    progress(f"Logs and stores are in {folder}, and stay there if the run fails.")
    evidence = gather(plan(options.faults, options.seed), options.seed, folder)
    findings = {name: list(check(evidence)) for name, check in CHECKS.items()}
    heading = f"{options.faults} faults, seed {options.seed}"
    print_table([heading, ""], ([name, f"{figure:,}"] for name, figure in figures(evidence).items()))
    print_table(["Check", "Violations"], ([name, f"{len(found):,}"] for name, found in findings.items()))
    print(described)
    if failed := [f"{name}: {it}" for name, found in findings.items() for it in found[:SHOWN]]:
        sys.exit("\n".join(failed))
    shutil.rmtree(folder)


main()

"""`aloof`, but a point with the id `die` kills it in the scorer, and one with the id `hold` waits for a file."""

import os
import signal
from pathlib import Path
from time import sleep

from aloof.cli import main
from aloof.engine.pipeline import Pipeline
from aloof.streams import tries

ingest = Pipeline.ingest


def faulty_ingest(pipeline, batch):
    ids = batch.carried.get("id", ())
    if "die" in ids:
        os.kill(os.getpid(), signal.SIGKILL)
    if "hold" in ids:
        Path(os.environ["GATE"], "reached").touch()
        for _ in range(3000):
            if Path(os.environ["GATE"], "open").exists():
                break
            sleep(0.01)
    return ingest(pipeline, batch)


Pipeline.ingest = faulty_ingest
tries.TRIES, tries.SILENCE_SECONDS = 1, 2.0
main()

"""The start of a worker process. Only the supervisor runs this."""

import os
import pickle
import signal
import sys
import threading

import uvloop

from aloof import logs
from aloof.serving.channel import Brief


def _die_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.SIG_DFL)  # Until it serves, there is nothing to finish.
    brief: Brief = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    logs.start(brief.settings, brief.number)

    from aloof.serving.worker import work  # Slow, so it comes after the watch on the supervisor.

    uvloop.run(work(brief))


if __name__ == "__main__":
    main()

#!/bin/sh
# Installs a real redis-server for the tests, with whichever package manager this machine has.
set -eu
has() { command -v "$1" >/dev/null 2>&1; }
from_apt() { "$@" apt-get update -qq && "$@" apt-get install -y -qq --no-install-recommends redis-server; }

if has redis-server; then exit 0; fi
echo "Installing redis-server for the tests."
if has apt-get && [ "$(id -u)" = 0 ] && from_apt env DEBIAN_FRONTEND=noninteractive; then exit 0; fi
for conda in micromamba mamba conda; do
    if has "$conda"; then exec "$conda" create -y -q -p "$PWD/.tools" --override-channels -c conda-forge redis-server; fi
done
if has brew; then exec brew install redis; fi
if has apt-get && has sudo && from_apt sudo; then exit 0; fi
echo "Could not install redis-server. Put version 7 or later on PATH, and run this again." >&2
exit 1

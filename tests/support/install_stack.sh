#!/bin/sh
# Installs Debian's Prometheus, Alertmanager and Chromium for the tests, without starting them now or at the next boot.
set -eu
missing=""
for program in prometheus prometheus-alertmanager chromium nginx; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
if [ -z "$missing" ]; then exit 0; fi
if ! command -v apt-get >/dev/null; then
    echo "Put$missing on PATH, and run this again." >&2
    exit 1
fi
if [ "$(id -u)" != 0 ]; then exec sudo sh "$0"; fi

echo "Installing$missing for the tests."
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
    trap 'rm -f "$policy"' EXIT
    trap 'exit 1' INT TERM
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
for program in $missing; do
    [ -e "/etc/init.d/$program" ] || continue
    update-rc.d "$program" disable
    invoke-rc.d "$program" stop  # A policy of the machine's own may have let it start.
done

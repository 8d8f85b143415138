#!/bin/sh
# Writes random secrets to .env, or to the file given, for Compose and Kubernetes. It never replaces a file.
set -euC
umask 077
file=${1:-.env}
for name in ADMIN_KEY SENDER_KEY REDIS_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
echo "Wrote $file."

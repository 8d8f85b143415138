#!/bin/sh
# Installs k6, Compose and Kubernetes' API server from conda-forge into .tools/, if they are not on PATH.
set -eu
missing=""
for pair in k6:k6 docker-compose:docker-compose kubectl:kubernetes-client kube-apiserver:kubernetes-server etcd:etcd; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -z "$missing" ]; then exit 0; fi
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH, so these are not installed:$missing" >&2
    exit 0
fi
echo "Installing$missing into .tools."
if [ -d .tools/conda-meta ]; then action=install; else action=create; fi
micromamba "$action" -y -q -p "$PWD/.tools" --override-channels -c conda-forge $missing

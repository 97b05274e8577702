#!/usr/bin/env bash
# Runs an mmnight command on RANKS processes of this node: launch.sh RANKS COMMAND [ARGUMENT...]
# For several nodes, run it on each, with NNODES, NODE_RANK, MASTER_ADDR and PORT set.
set -euo pipefail

exec "${PYTHON:-python}" -m mmnight.cli.launch \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" --nproc-per-node "$1" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    -m -- mmnight "${@:2}"

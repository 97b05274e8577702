#!/usr/bin/env bash
# `mmnight test` on several GPUs, or on as many CPU processes where there is none. See launch.sh for several nodes.
set -euo pipefail
[[ ${3:-} =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 CONFIG CHECKPOINT GPUS [FLAG...]" >&2; exit 2; }

exec bash "$(dirname "$0")/launch.sh" "$3" test "$1" "$2" "${@:4}"

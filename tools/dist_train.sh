#!/usr/bin/env bash
# `mmnight train` on several GPUs, or on as many CPU processes where there is none. See launch.sh for several nodes.
set -euo pipefail
[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 CONFIG GPUS [FLAG...]" >&2; exit 2; }

exec bash "$(dirname "$0")/launch.sh" "$2" train "$1" "${@:3}"

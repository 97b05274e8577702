#!/usr/bin/env bash
# Submits `mmnight train` as a batch job that saves before its time runs out, requeues itself and resumes.
# GPUS, GPUS_PER_NODE and CPUS_PER_TASK (for each GPU) size the job. SRUN_ARGS adds to the request, as in '--time=4:00:00'.
set -euo pipefail
(($# >= 4)) || { echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [FLAG...]" >&2; exit 2; }

GPUS=${GPUS:-8}
GPUS_PER_NODE=${GPUS_PER_NODE:-$((GPUS < 8 ? GPUS : 8))}
((GPUS % GPUS_PER_NODE == 0)) || { echo "GPUS must be a multiple of GPUS_PER_NODE." >&2; exit 2; }
export NNODES=$((GPUS / GPUS_PER_NODE))
read -ra request <<<"${SRUN_ARGS:-}"

if [[ -z ${MMNIGHT_TOOLS:-} ]]; then
    MMNIGHT_TOOLS=$(cd "$(dirname "$0")" && pwd) # Slurm runs a copy of this script from elsewhere
    export MMNIGHT_TOOLS
    exec sbatch --partition "$1" --job-name "$2" --nodes "$NNODES" --ntasks-per-node 1 --export ALL \
        --gres "gpu:$GPUS_PER_NODE" --cpus-per-task $((${CPUS_PER_TASK:-5} * GPUS_PER_NODE)) \
        --requeue --signal TERM@180 --open-mode append "${request[@]}" "$0" "$@"
fi

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export MASTER_ADDR PORT=${PORT:-$((20000 + SLURM_JOB_ID % 10000))} # jobs may share a node
trap : TERM # outlive the ranks, which are saving

status=0
# shellcheck disable=SC2016  # each node expands its own rank
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" bash -c 'NODE_RANK=$SLURM_NODEID exec bash "$@"' - \
    "$MMNIGHT_TOOLS/dist_train.sh" "$3" "$GPUS_PER_NODE" --work-dir "$4" --resume "${@:5}" || status=$?

# 143 is SIGTERM. A job that was cancelled is no longer running by now, and stays cancelled.
if ((status == 143)) && [[ $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) == RUNNING ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

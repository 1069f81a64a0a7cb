#!/usr/bin/env bash
# srun.sh train|test PARTITION JOB_NAME ARGUMENTS...
# GPUS processes, GPUS_PER_NODE on each node. With GRES= (empty), they run on CPUs.
set -euo pipefail
[ $# -ge 4 ] || { echo "usage: slurm_$1.sh PARTITION JOB_NAME [arguments of mmuda $1]" >&2; exit 2; }
command=$1 partition=$2 name=$3
shift 3
gpus=${GPUS:-4}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
gres=${GRES-gpu:$per_node}

# SRUN_ARGS holds several words.
exec srun --partition="$partition" --job-name="$name" ${gres:+--gres="$gres"} \
  --ntasks="$gpus" --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" \
  --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
  "${PYTHON:-python}" -u "$(dirname "$0")/$command.py" "$@" --launcher slurm

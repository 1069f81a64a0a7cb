#!/usr/bin/env bash
# On several nodes, run it on each, with NNODES, NODE_RANK, MASTER_ADDR and PORT set.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG GPUS [flags of mmuda train]" >&2; exit 2; }
config=$1 gpus=$2
shift 2

exec "${PYTHON:-python}" -m torch.distributed.run --nproc-per-node="$gpus" \
  --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
  --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
  "$(dirname "$0")/train.py" "$config" --launcher pytorch "$@"

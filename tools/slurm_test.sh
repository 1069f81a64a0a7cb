#!/usr/bin/env bash
exec "$(dirname "$0")/srun.sh" test "$@"

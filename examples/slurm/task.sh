#!/usr/bin/env bash
#SBATCH --job-name=isotune
# One task of the array: one value of a sweep, or one shard.
set -euo pipefail
mode=$1 split=$2 job=$3 part=$SLURM_ARRAY_TASK_ID
shift 3
# shellcheck source=examples/slurm/node.sh
source "$ISOTUNE_RECIPE/node.sh"

if [[ $mode == --sweep ]]; then
    IFS=, read -ra values <<<"${split#*=}"
    share=(--set "${split%%=*}=${values[part]}")
else
    share=(--shard "$part/$split")
fi

isotune tune --user "$job" "${share[@]}" "$@" &
tuning=$!
# A node may be lost without warning, so its results go to the shared folder now and then.
while kill -0 "$tuning" 2>/dev/null; do
    sleep 1
    ((SECONDS < ${ISOTUNE_SAVE_SECONDS:-60})) || { save || true; SECONDS=0; }
done
status=0
wait "$tuning" || status=$?

# 3 says that no config works, which may well be so for one shard. The gathering decides.
((status == 0 || status == 3)) || exit "$status"
save
touch "$ISOTUNE_PARTS/$part.done"

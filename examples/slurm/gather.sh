#!/usr/bin/env bash
#SBATCH --job-name=isotune-gather
# Merges the tasks' results and writes the lock file. The leaders of shards meet in a final here.
set -euo pipefail
mode=$1 split=$2 count=$3 job=$4 lock=$5 part=gather
shift 5

results=()
for ((task = 0; task < count; task++)); do
    if [[ -e $ISOTUNE_PARTS/$task.done ]]; then
        results+=("$ISOTUNE_PARTS/$task.jsonl")
    else
        echo "task $task did not finish: see $ISOTUNE_PARTS/$task.log" >&2
    fi
done
if ((${#results[@]} < count)); then
    echo "$lock is unchanged. Submit again to go on from the saved results." >&2
    exit 1
fi

# shellcheck source=examples/slurm/node.sh
source "$ISOTUNE_RECIPE/node.sh"
isotune import --user "${results[@]}"
[[ $mode == --shards ]] || set -- --set "$split" "$@"
isotune tune --user "$job" --lock "$lock" "$@"

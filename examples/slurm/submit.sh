#!/usr/bin/env bash
# Tunes a job on several nodes, waits, and writes one lock file. docs/clusters.md describes it.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

usage() {
    echo "usage: $0 (--sweep NAME=A,B,... | --shards COUNT) JOB LOCK [OPTION OF TUNE...]" >&2
    exit 2
}

(($# >= 4)) || usage
mode=$1 split=$2 job=$3 lock=$4
shift 4
case $mode in
--sweep)
    IFS=, read -ra values <<<"${split#*=}"
    count=${#values[@]}
    [[ $split == ?*=?* ]] || usage
    ;;
--shards)
    count=$split
    [[ $count =~ ^[1-9][0-9]*$ ]] || usage
    ;;
*) usage ;;
esac

# The results in here stay, so that submitting again goes on from them.
mkdir -p "$lock.parts"
export ISOTUNE_PARTS ISOTUNE_RECIPE=$here
ISOTUNE_PARTS=$(realpath "$lock.parts")
rm -f "$ISOTUNE_PARTS"/*.done "$ISOTUNE_PARTS/gather.log"

tasks=$(sbatch --parsable --export=ALL --array="0-$((count - 1))" --output="$lock.parts/%a.log" \
    "$here/task.sh" "$mode" "$split" "$job" "$@")
tasks=${tasks%%;*}
echo "submitted $count tasks as job $tasks; their logs are in $lock.parts" >&2

status=0
sbatch --quiet --wait --export=ALL --dependency="afterany:$tasks" --output="$lock.parts/gather.log" \
    "$here/gather.sh" "$mode" "$split" "$count" "$job" "$lock" "$@" || status=$?
cat "$ISOTUNE_PARTS/gather.log" >&2
exit "$status"

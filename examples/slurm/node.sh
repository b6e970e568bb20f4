# shellcheck shell=bash
# Gives a task a daemon of its own, with its state on the node's disk. $part names the task.
export ISOTUNE_STATE
ISOTUNE_STATE=${TMPDIR:-/tmp}/isotune-$UID-$(cksum <<<"$ISOTUNE_PARTS" | cut -d' ' -f1)-${part:?}
unset ISOTUNE_SOCKET
saved=$ISOTUNE_PARTS/$part.jsonl

# The name is fixed so that a task which comes back to a lost node finds its results there.
mkdir -m 700 "$ISOTUNE_STATE" 2>/dev/null || [[ -O $ISOTUNE_STATE && ! -L $ISOTUNE_STATE ]] || {
    echo "cannot make the folder $ISOTUNE_STATE" >&2
    exit 1
}

save() {
    isotune export --user -o "$saved" >/dev/null
}

leave() {
    save && isotune stop --user >/dev/null && rm -rf "$ISOTUNE_STATE"
}

[[ ! -e $saved ]] || isotune import --user "$saved"
trap leave EXIT
trap 'exit 143' TERM

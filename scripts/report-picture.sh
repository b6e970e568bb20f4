#!/bin/sh
# report-picture.sh REPORT.html OUT.png [HEIGHT [THEME [WIDTH]]]
# Photographs the top of a report with headless Chromium. THEME is light or dark.
set -eu
if [ $# -lt 2 ] || [ ! -f "$1" ]; then
    echo "usage: $0 REPORT.html OUT.png [HEIGHT [light|dark [WIDTH]]]" >&2
    exit 2
fi
browser=$(command -v chromium || command -v chromium-browser || command -v google-chrome) || {
    echo "$0 needs Chromium: apt-get install chromium" >&2
    exit 1
}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -- "$1" "$scratch/report.html"
# Chromium refuses to run as root with its sandbox.
[ "$(id -u)" = 0 ] && sandbox=--no-sandbox
timeout 120 "$browser" --headless ${sandbox:+"$sandbox"} --disable-gpu --hide-scrollbars \
    --disable-background-networking --no-first-run --user-data-dir="$scratch/profile" \
    --force-device-scale-factor=1.5 --window-size="${5:-1280},${3:-1000}" \
    --screenshot="$scratch/picture.png" "file://$scratch/report.html#${4:-light}" \
    >"$scratch/log" 2>&1 || true
if [ ! -s "$scratch/picture.png" ]; then
    cat "$scratch/log" >&2
    exit 1
fi
cp -- "$scratch/picture.png" "$2"

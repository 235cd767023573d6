#!/usr/bin/env bash
# Runs a few quick parts of the kit in FOLDER on lavapipe, as a card's machine would: elsewhere, with no Go, in two sittings.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../tools/lib.sh"

# sitting OUT ARG...
sitting() {
	env -i PATH="$SCRATCH/bin" HOME="$SCRATCH" XDG_RUNTIME_DIR="$SCRATCH" VK_DRIVER_FILES="$driver" NODEVICE_SELECT=1 GALLIVM_PERF=nopt \
		./kit/run --minutes 9 --rounds 1 --out "$@" || die "the kit failed: $(cat "$1/report.txt")"
}

expect() { grep -Eq "$1" second/report.txt || die "the report has no line like '$1': $(<second/report.txt)"; }

(($# == 1)) || usage FOLDER
provide_vulkan loader lavapipe
driver=$(find_lavapipe)
scratch
cp -r "$1" "$SCRATCH/kit"
cd "$SCRATCH" || exit
mkdir bin
for tool in cksum cut dirname flock grep ln mkdir rm sed tar xz; do ln -s "$(command -v "$tool")" bin; done

sitting first bars/elements suite/scoriatest
sitting second --resume first/report.json suite/scoriatest model tune/transpose
expect '^parts +4 passed, 0 failed'
expect '^tests +[1-9][0-9]* passed, 0 failed'
expect '^GPU bars +0 met, 0 missed, [1-9][0-9]* unmeasured'
expect '^add .* 1 × ggml: (met|MISSED)'
expect '^tiny-q4_0.gguf generation .* 1 × ggml: (met|MISSED)'
say "the kit works"

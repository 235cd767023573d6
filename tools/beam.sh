#!/usr/bin/env bash
# Tests the module for Apache Beam, and runs its example, on Prism and conda-forge's lavapipe.
# With `bench`, measures the bytes that a pass of k-means moves.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

# isolated COMMAND... runs in a network namespace with only loopback, because Prism listens on every interface.
isolated() {
	local flags=-rn
	((EUID != 0)) || flags=-n
	TMPDIR=$SCRATCH "$ROOT/tools/with-driver.sh" lavapipe-conda unshare "$flags" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

# logged COMMAND... shows Beam's long log only after a failure.
logged() {
	isolated "$@" 2>"$SCRATCH/log" || { tail -n 100 "$SCRATCH/log" >&2 && die "${1##*/} failed"; }
}

# example JOB LINES FLAG... expects that many lines of results.
example() {
	logged "$SCRATCH/jobs" -job "$1" -out "$SCRATCH" "${@:3}"
	(($(wc -l <"$SCRATCH/$1.jsonl") == $2)) || die "the example's job $1 did not write $2 lines"
}

run_examples() {
	local encoder=(-model "$ROOT/models/testdata/encoder/bert" -texts "$SCRATCH/texts")
	go build -ldflags=-w -o "$SCRATCH" ./examples/jobs
	printf '%s\n' 'The ferry leaves at seven.' 'A cat sleeps.' >"$SCRATCH/texts"
	example embed 2 "${encoder[@]}"
	sed 's/.*\[\(.*\)\].*/\1/' "$SCRATCH/embed.jsonl" | split -l 1 - "$SCRATCH/shard-"
	example nearest 2 "${encoder[@]}" -shards "$SCRATCH/shard-*"
	grep -q '"Distance":' "$SCRATCH/nearest.jsonl" || die "the example found no neighbours"
	example kmeans 2 -k 2 -shards "$SCRATCH/shard-*"
}

(($# == 0)) || [[ $* == bench ]] || usage "[bench]"
need_go
PATH=$PATH:/usr/sbin:/sbin
need_command unshare util-linux
need_command ip iproute2
scratch
isolated true || die "cannot make a network namespace. That takes Linux, and root or user namespaces"
cd "$ROOT/beam" || exit
export CGO_ENABLED=0
# Built outside the namespace, where modules can be fetched. The linter does the vetting.
go test -c -vet=off -ldflags=-w -o "$SCRATCH/tests"
if (($#)); then
	logged "$SCRATCH/tests" -test.run '^$' -test.bench . -test.benchtime 3x
	exit
fi
logged "$SCRATCH/tests" -test.timeout 10m
run_examples

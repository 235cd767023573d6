#!/usr/bin/env bash
# Tests the backend for GoMLX on each software driver, and then its examples on conda-forge's lavapipe.
# With `bench`, runs their benchmarks on DRIVERS, by default this machine's own.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

MINILM_SHA256=759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e
LEAST_PASSED=600

# passed_leaves LOG counts the tests of the compliance suite that passed and have none inside.
passed_leaves() {
	awk '$1 == "---" && $3 ~ /^TestCompliance\// {
		if (passed && index($3, last "/") != 1) n++
		last = $3; passed = $2 == "PASS:"
	} END { print n + passed }' "$1"
}

test_backend() {
	local log=$SCRATCH/$1 passed
	if ! GALLIVM_PERF=nopt tools/with-driver.sh "$1" go test -C gomlx -count=1 -v >"$log" 2>&1; then
		grep -v -e '^=== ' -e '--- PASS' "$log"
		die "the backend fails on $1"
	fi
	passed=$(passed_leaves "$log")
	say "$1: $passed tests of the compliance suite pass, and none fails"
	[[ $1 != lavapipe-conda ]] || ((passed >= LEAST_PASSED)) || die "that is fewer than $LEAST_PASSED"
}

# write_cases FOLDER PYTHON CHECKSUM
write_cases() {
	mkdir -p "$1"
	"$2" gomlx/examples/onnx/testdata/cases.py "$1/cases.jsonl"
}

provide_cases() {
	python_env onnx onnx==1.24.0 numpy==2.4.6
	cached onnx-cases write_cases "$PREFIX/bin/python" "$(cksum <gomlx/examples/onnx/testdata/cases.py)"
	export SCORIA_TEST_ONNX_CASES=$PREFIX/cases.jsonl
}

provide_minilm() {
	cached onnx-minilm download_model Xenova/all-MiniLM-L6-v2 onnx/model.onnx "$MINILM_SHA256"
	export SCORIA_TEST_ONNX_MINILM=$PREFIX/model.onnx
}

on_examples() { GOTOOLCHAIN=$GOMLX_TOOLCHAIN tools/with-driver.sh "$1" go test -C gomlx/examples -vet=off -count=1 -timeout 20m "${@:2}" ./...; }

(($# == 0)) || [[ $* == bench ]] || usage "[bench]"
need_go
cd "$ROOT" || exit
scratch
export CGO_ENABLED=0
provide_minilm
if (($#)); then
	on_examples "${DRIVERS:-system}" -p 1 -run '^$' -bench . -benchtime 15x
	exit
fi
# Side by side, because these drivers compile on one core.
jobs=()
for driver in lavapipe swiftshader lavapipe-conda; do
	tools/with-driver.sh "$driver" true
	test_backend "$driver" &
	jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
provide_cases
on_examples lavapipe-conda -v || status=1
((status == 0)) || die "some tests failed"

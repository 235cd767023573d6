#!/usr/bin/env bash
# Runs a test suite on each of its drivers, and fails if any driver is missing or fails.
# DRIVERS and PACKAGES, lists between spaces, replace the suite's own. With CI=true,
# the suite `all` always takes the three software drivers.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

GPT2_SHA256=248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707

provide_gpt2() {
	if [[ -z ${SCORIA_TEST_GPT2:-} ]]; then
		cached gpt2 download_model openai-community/gpt2 model.safetensors "$GPT2_SHA256"
		SCORIA_TEST_GPT2=$PREFIX/model.safetensors
	fi
	[[ $SCORIA_TEST_GPT2 == /* ]] || SCORIA_TEST_GPT2=$caller/$SCORIA_TEST_GPT2
	[[ -f $SCORIA_TEST_GPT2 ]] || die "SCORIA_TEST_GPT2 names no file: $SCORIA_TEST_GPT2"
	export SCORIA_TEST_GPT2
}

# The binding is compared with the C headers wherever they and a compiler can be had.
provide_headers() {
	if in_ci; then
		need_micromamba
		need_command cc gcc libc6-dev
	fi
	if [[ -n ${SCORIA_VULKAN_INCLUDE:-} ]]; then
		return
	elif have micromamba && have cc; then
		conda_env headers
		export SCORIA_VULKAN_INCLUDE=$PREFIX/include
	else
		say "comparing the binding with the C headers takes micromamba and cc; that test will skip"
	fi
}

# go_test FLAG... tests the packages on each driver, and notes the failures.
go_test() {
	local driver
	for driver in "${drivers[@]}"; do
		say "$driver: go test $* ${packages[*]}"
		tools/with-driver.sh "$driver" go test "$@" "${packages[@]}" || failures+=$'\n'"  $driver: go test $* ${packages[*]}"
	done
}

# choose DRIVERS PACKAGES sets a suite's own, which the variables of those names replace.
choose() {
	read -ra drivers <<<"${DRIVERS:-$1}"
	read -ra packages <<<"${PACKAGES:-$2}"
	((${#drivers[@]} && ${#packages[@]})) || die "DRIVERS or PACKAGES names nothing"
	# Slow tests are shared out among the drivers of a run.
	export SCORIA_TEST_DRIVERS=${drivers[*]}
}

suite_all() {
	provide_headers
	choose "lavapipe swiftshader $conda_driver" ./...
	# A GPU takes every case on every kernel, and its compiler may need far more than Go's ten minutes for them.
	if [[ " ${drivers[*]} " == *' system '* ]]; then set -- -timeout 4h "$@"; fi
	# Most of lavapipe's time in these tests is compiling. The real models run with its optimiser on.
	GALLIVM_PERF=nopt go_test -count=1 "$@"
	if [[ -z ${PACKAGES:-} && " ${drivers[*]} " == *' lavapipe '* && " ${drivers[*]} " == *' swiftshader '* ]]; then on_two_drivers "$@"; fi
}

# on_two_drivers repeats the tests of several devices, with lavapipe as one and SwiftShader as the other.
on_two_drivers() {
	drivers=(both) packages=(./tests ./cluster ./models)
	GALLIVM_PERF=nopt go_test -count=1 -run SeveralDevices "$@"
}

suite_race() {
	local package whole=() across=''
	# -exec keeps GOGC=1 from the compiler, which it would slow many times over.
	local flags=(-race -short -count=1 -exec "env GOGC=1" "$@")
	need_command cc gcc libc6-dev
	choose lavapipe "./vk ./memory ./pipeline ./internal/driver ./internal/base/... ./internal/exec/... ./internal/mem/... ./gpu ./tests/internal/gokernels ./tests"
	for package in "${packages[@]}"; do
		if [[ ${package%/} == ./tests ]]; then across=$package; else whole+=("$package"); fi
	done
	if ((${#whole[@]})); then
		packages=("${whole[@]}")
		CGO_ENABLED=1 go_test "${flags[@]}"
	fi
	# The other tests there would take hours this way.
	if [[ -n $across ]]; then
		packages=("$across")
		CGO_ENABLED=1 go_test "${flags[@]}" -run 'Concurren|Parallel|SeveralDevices'
	fi
	if [[ -z ${PACKAGES:-} ]]; then
		packages=(./cluster)
		CGO_ENABLED=1 go_test "${flags[@]}" -run 'TestNeighbours/goroutines|TestNeighbours/during'
	fi
}

# Go 1.26 sometimes takes the end of -fuzztime for a failure, by a race of its own, so such a run is repeated.
# An input that it found meanwhile is a seed by then, and fails the next run.
fuzz_target() {
	local earlier=$failures log=$SCRATCH/fuzz.log
	for _ in 1 2 3; do
		failures=$earlier
		go_test -run '^$' -fuzz "^$1\$" -fuzztime "${FUZZTIME:-1m}" -fuzzminimizetime 5s >"$log"
		cat "$log"
		grep -qx ' *context deadline exceeded' "$log" || return 0
	done
}

# go test fuzzes only one target of one package at a time.
suite_fuzz() {
	local listing package target
	choose "${conda_driver:-lavapipe}" ./...
	listing=$(tools/with-driver.sh "${drivers[0]}" go test -list '^Fuzz' "${packages[@]}") || die "could not list the fuzz targets: $listing"
	[[ -n ${PACKAGES:-} || $listing == *Fuzz* ]] || die "found no fuzz target"
	scratch
	while read -r package target <&3; do
		packages=("$package")
		fuzz_target "$target"
	done 3< <(awk '/^Fuzz/ { names[n++] = $1 } $1 == "ok" { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }' <<<"$listing")
}

suite_soak() {
	DRIVERS=${DRIVERS:-${conda_driver:-lavapipe}}
	SCORIA_TEST_SOAK=1 suite_all -timeout 4h
	SCORIA_TEST_SOAK=1 suite_race -timeout 4h
	suite_fuzz
}

suite_real() {
	provide_gpt2
	choose "${conda_driver:-lavapipe}" "./tests ./models ./examples/rag"
	SCORIA_TEST_REAL=1 go_test -count=1 -p 1 -timeout 20m -run 'GPT2|TestReal'
}

# on_cards NAMES PACKAGES FLAG... tests the packages on those of the simulated cards that CARDS leaves.
# They run side by side, because lavapipe compiles on one core.
on_cards() {
	local card job jobs=()
	choose "$conda_driver" "$2"
	for card in $1; do
		[[ " ${CARDS:-$card} " == *" $card "* ]] || continue
		SCORIA_TEST_CARD=$card tools/with-driver.sh "$conda_driver" go test -count=1 -p 1 -timeout 20m "${@:3}" "${packages[@]}" >"$SCRATCH/$card" 2>&1 &
		jobs+=("$card:$!")
	done
	for job in ${jobs[@]+"${jobs[@]}"}; do
		card=${job%:*}
		say "$card: go test ${*:3} ${packages[*]}"
		wait "${job#*:}" || failures+=$'\n'"  SCORIA_TEST_CARD=$card go test ${*:3} ${packages[*]}"
		cat "$SCRATCH/$card"
	done
}

suite_simulated() {
	local card cards="amd amd-rdna2 intel-arc nvidia nvidia-16x8"
	[[ -n $conda_driver ]] || die "simulating cards takes a recent lavapipe, which comes from conda-forge: it needs Linux and micromamba"
	for card in ${CARDS:-}; do
		[[ " $cards " == *" $card "* ]] || die "no simulated card is named '$card': choose from $cards"
	done
	provide_gpt2
	scratch
	# All but k-means spend their time compiling.
	GALLIVM_PERF=nopt on_cards "$cards" "./ops ./cluster" -run OnTheCard
	GALLIVM_PERF=nopt on_cards "amd intel-arc nvidia-16x8" ./ops -run '(MatMul|MatVec|Attention)Variants'
	GALLIVM_PERF=nopt on_cards "amd intel-arc nvidia-16x8" ./cluster -run 'EveryKernelOfAPass/f16'
	GALLIVM_PERF=nopt SCORIA_TEST_REAL=1 on_cards "amd intel-arc nvidia" ./models -run MainJob
	on_cards "amd intel-arc nvidia" ./tests -run MainJob
}

suite_window() {
	need_glfw
	need_command Xvfb xvfb
	need_command xauth xauth
	choose "lavapipe swiftshader" "./window ./examples/particles"
	CGO_ENABLED=1 go_test -count=1 -tags glfw
}

suite_bench() {
	choose system ./...
	go_test -run '^$' -bench . -timeout 1h
}

[[ $# == 1 && $(type -t "suite_$1") == function ]] || usage "all|race|fuzz|soak|real|simulated|window|bench"
need_go
export CGO_ENABLED=0
caller=$PWD conda_driver='' failures=''
if have micromamba && [[ $OSTYPE == linux* ]]; then conda_driver=lavapipe-conda; fi
if in_ci && [[ $1 == all ]]; then DRIVERS="lavapipe swiftshader lavapipe-conda"; fi
cd "$ROOT" || exit
# Each commit draws other random cases.
export SCORIA_TEST_SEED=${SCORIA_TEST_SEED:-$(git rev-parse --short=12 HEAD 2>/dev/null || echo 0)}
say "SCORIA_TEST_SEED=$SCORIA_TEST_SEED"
"suite_$1"
[[ -z $failures ]] || die "these failed, with SCORIA_TEST_SEED=$SCORIA_TEST_SEED:$failures"

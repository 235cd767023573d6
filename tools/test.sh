#!/usr/bin/env bash
# Runs a test suite on each of its drivers, and fails if any driver is missing or fails.
# DRIVERS and PACKAGES, lists between spaces, replace the suite's own. With CI=true,
# the suite `all` always takes the three software drivers.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

GPT2_SHA256=248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707

sha256() {
	if have sha256sum; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -d' ' -f1
}

download_gpt2() {
	local endpoint=${HF_ENDPOINT:-https://huggingface.co} file=$1/model.safetensors sum
	local url=${endpoint%/}/$2/resolve/main/model.safetensors
	need_command curl curl ca-certificates
	mkdir -p "$1"
	curl --fail --location --silent --show-error --retry 3 --connect-timeout 60 \
		--speed-limit 1024 --speed-time 300 --output "$file" "$url" ||
		die "could not download $url. Set HF_ENDPOINT to a mirror, or SCORIA_TEST_GPT2 to your own copy."
	sum=$(sha256 "$file")
	if [[ $sum != "$3" ]]; then
		rm "$file"
		die "$url has the SHA-256 $sum, not $3"
	fi
}

provide_gpt2() {
	if [[ -z ${SCORIA_TEST_GPT2:-} ]]; then
		cached gpt2 download_gpt2 openai-community/gpt2 "$GPT2_SHA256"
		SCORIA_TEST_GPT2=$PREFIX/model.safetensors
	fi
	[[ -f $SCORIA_TEST_GPT2 ]] || die "SCORIA_TEST_GPT2 names no file: $SCORIA_TEST_GPT2"
	[[ $SCORIA_TEST_GPT2 == /* ]] || SCORIA_TEST_GPT2=$PWD/$SCORIA_TEST_GPT2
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

export CGO_ENABLED=0
conda_driver=''
if have micromamba && [[ $OSTYPE == linux* ]]; then conda_driver=lavapipe-conda; fi

case $* in
all)
	provide_headers
	# Most of lavapipe's time in these tests is compiling. The real models run with its optimiser on.
	export GALLIVM_PERF=nopt
	drivers="lavapipe swiftshader $conda_driver" patterns=./... flags=(-count=1)
	if in_ci; then DRIVERS="lavapipe swiftshader lavapipe-conda"; fi
	;;
race)
	need_command cc gcc libc6-dev
	export CGO_ENABLED=1
	# -exec keeps GOGC=1 from the compiler, which it would slow many times over.
	drivers=lavapipe patterns="./vk/... ./memory/... ./pipeline/..." flags=(-race -short -count=1 -exec "env GOGC=1")
	;;
real)
	provide_gpt2
	export SCORIA_TEST_REAL=1
	drivers=${conda_driver:-lavapipe} patterns="./tests ./models" flags=(-count=1 -p 1 -timeout 20m -run 'GPT2|TestReal')
	;;
window)
	need_glfw
	need_command Xvfb xvfb
	need_command xauth xauth
	export CGO_ENABLED=1
	drivers="lavapipe swiftshader" patterns="./window ./examples/particles" flags=(-count=1 -tags glfw)
	;;
bench) drivers=system patterns=./... flags=(-run '^$' -bench .) ;;
*) usage "all|race|real|window|bench" ;;
esac

cd "$ROOT" || exit
read -ra driver_list <<<"${DRIVERS:-$drivers}"
read -ra package_list <<<"${PACKAGES:-$patterns}"
((${#driver_list[@]})) || die "DRIVERS names no driver"
# Slow tests are shared out among the drivers of a run.
export SCORIA_TEST_DRIVERS=${driver_list[*]}
failed=''
for driver in "${driver_list[@]}"; do
	say "$driver: go test ${flags[*]} ${package_list[*]}"
	tools/with-driver.sh "$driver" go test "${flags[@]}" "${package_list[@]}" || failed+=" $driver"
done
[[ -z $failed ]] || die "failed on$failed"

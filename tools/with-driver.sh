#!/usr/bin/env bash
# Runs a command on one Vulkan driver, with synchronization validation configured.
# Installs what is missing first.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

# only_driver MANIFEST hides every other driver from the loader.
only_driver() {
	local path=$1
	[[ $path == /* || $path == ?:* ]] || path=$PWD/$path # go test changes folder
	unset SCORIA_DEVICE VK_ADD_DRIVER_FILES VK_LOADER_DRIVERS_SELECT VK_LOADER_DRIVERS_DISABLE
	export VK_DRIVER_FILES=$path VK_ICD_FILENAMES=$path
	export NODEVICE_SELECT=1 # Mesa's device selection layer would look for a display.
}

# Layers before 1.4 may know only the old setting, which later ones deprecate.
validate_synchronization() {
	local layer
	export VK_LAYER_VALIDATE_SYNC=1 VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1
	if layer=$(find_layer) && grep -q '"api_version": *"1\.[0-3]\.' "$layer"; then
		export VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
	else
		unset VK_LAYER_ENABLES
	fi
}

no_swiftshader() {
	die "found no SwiftShader. It comes with Debian's chromium-common, which could not be fetched here
(Ubuntu has no such package). Do one of these:
  - install Google Chrome, or Chromium from a package other than the snap
  - set SCORIA_SWIFTSHADER_ICD to the path of a vk_swiftshader_icd.json
  - test without it: make test DRIVERS=lavapipe"
}

# Takes two files from the package, which would otherwise bring a desktop's libraries along.
unpack_swiftshader() {
	have apt-get || no_swiftshader
	mkdir -p "$1/package"
	cd "$1/package" || exit
	local download=(apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$2")
	"${download[@]}" 2>/dev/null || { apt_update && "${download[@]}"; } || no_swiftshader
	dpkg -x ./*.deb .
	mv usr/lib/chromium/{libvk_swiftshader.so,vk_swiftshader_icd.json} "$1" || no_swiftshader
	cd "$1" && rm -rf package
}

use_swiftshader() {
	local icd=${SCORIA_SWIFTSHADER_ICD:-} name=vk_swiftshader_icd.json
	if [[ -z $icd ]] && ! icd=$(first_file {/usr/lib/chromium,/usr/lib64/chromium-browser,/opt/google/chrome}/"$name" \
		"/Applications/Google Chrome.app/Contents/Frameworks/"*.framework/Libraries/"$name" \
		"/c/Program Files/Google/Chrome/Application/"*/"$name"); then
		cached swiftshader unpack_swiftshader chromium-common
		icd=$PREFIX/$name
	fi
	only_driver "$icd"
}

# The layer's own manifest names a bare file, which the loader would resolve to the system's
# older layer. A full path settles that; LD_LIBRARY_PATH would also reach the compiler and git.
write_layer_manifest() {
	local name=VkLayer_khronos_validation text
	text=$(<"$2/share/vulkan/explicit_layer.d/$name.json")
	[[ $text == *"\"lib$name."* ]] || die "the validation layer's manifest in $2 names no lib$name"
	mkdir -p "$1"
	printf '%s\n' "${text%%\"lib"$name".*}\"$2/lib/lib$name.${text#*\"lib"$name".}" >"$1/$name.json"
}

use_lavapipe_conda() {
	local icd
	conda_env lavapipe
	icd=$(first_file "$PREFIX"/share/vulkan/icd.d/lvp_icd*.json) || die "$PREFIX holds no lavapipe manifest"
	only_driver "$icd"
	cached layer-manifest write_layer_manifest "$PREFIX"
	unset VK_ADD_LAYER_PATH
	export VK_LAYER_PATH=$PREFIX
}

# For tests of two devices of different makes in one process.
use_both() {
	use_swiftshader
	local first=$VK_DRIVER_FILES
	only_driver "$(find_lavapipe)"
	only_driver "$VK_DRIVER_FILES:$first"
}

(($# >= 2)) || usage "lavapipe|swiftshader|lavapipe-conda|both|system COMMAND..."
for variable in SCORIA_LAVAPIPE_ICD SCORIA_SWIFTSHADER_ICD; do
	[[ -z ${!variable:-} || -f ${!variable} ]] || die "$variable names no file: ${!variable}"
done

case $1 in
lavapipe)
	provide_vulkan loader lavapipe layer
	only_driver "$(find_lavapipe)"
	;;
swiftshader)
	provide_vulkan loader layer
	use_swiftshader
	;;
lavapipe-conda)
	provide_vulkan loader
	use_lavapipe_conda
	;;
both)
	provide_vulkan loader lavapipe layer
	use_both
	;;
system)
	# Installs no driver: a software one would pass for the GPU. Benchmarks need no layer.
	provide_vulkan loader layer || say "going on with what this machine has"
	;;
*) die "no driver is named '$1': choose lavapipe, swiftshader, lavapipe-conda, both or system" ;;
esac
validate_synchronization
export SCORIA_TEST_DRIVER=$1
# Tests must not write to the user's own cache, or take its tuned choices.
[[ $1 == system ]] || export SCORIA_CACHE_DIR=$CACHE/pipelines
shift
exec "$@"

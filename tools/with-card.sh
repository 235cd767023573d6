#!/usr/bin/env bash
# Runs a program on Mesa's real driver for a card that is not there: it compiles kernels, and executes none.
# Installs what is missing first. With SCORIA_CARD_LOG set to a folder, bench/cards/layer fills that.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=tools/debian13.sh
source "$ROOT/tools/debian13.sh"

CARDS='polaris10 renoir navi21 navi31 strix1 gfx1201 tgl dg2 bmg turing ampere m1 adreno750'
SUITE=trixie-backports

# A stub stands for the kernel's side of a driver. Debian packages all but Intel's.
build_intel_stub() {
	local folder=$1 stub=src/intel/tools/libintel_noop_drm_shim.so
	need_packages bison flex g++ libc6-dev libdrm-dev libexpat1-dev pkgconf zlib1g-dev
	cached meson conda_create python=3.13 meson=1.9 ninja mako pyyaml packaging
	local PATH=$PREFIX/bin:$PATH
	mkdir -p "$folder/mesa"
	debian13_source "$folder/mesa" "$SUITE" mesa
	cd "$folder/mesa" || exit
	# Debian's driver calls the fortified forms of libc's functions, which only a fortified stub replaces.
	if ! {
		CPPFLAGS=-D_FORTIFY_SOURCE=2 CFLAGS=-O1 meson setup --buildtype plain --wrap-mode nodownload --auto-features disabled \
			-Dtools=intel,drm-shim -D{gallium-drivers,vulkan-drivers,platforms}= -Dglx=disabled -Dopengl=false -Dexpat=enabled -Dzlib=enabled out &&
			ninja -C out "$stub"
	} >../build.log 2>&1; then
		tail -n 30 ../build.log
		die "could not build the stub for Intel's driver"
	fi
	mv "out/$stub" "$folder"
	cd "$folder" && rm -rf mesa
}

build_layer() {
	local folder=$1
	need_command cc gcc libc6-dev
	conda_env headers
	mkdir -p "$folder"
	cc -O2 -Wall -Wextra -shared -fPIC -I "$PREFIX/include" "$ROOT/bench/cards/layer/statistics.c" -o "$folder/libstatistics.so"
	cp "$ROOT/bench/cards/layer/statistics.json" "$folder"
}

# in_subshell keeps PREFIX for `cached`, from a builder that installs tools of its own.
in_subshell() { ("$2" "$1"); }

(($# >= 2)) || usage "${CARDS// /|} COMMAND..."
[[ " $CARDS " == *" $1 "* ]] || die "no card is named '$1': choose from $CARDS"
[[ $(uname -sm) == 'Linux x86_64' ]] || die "the cards' drivers are set up only for Linux on x86-64"
program=$(type -P -- "$2") || die "found no program $2"

case $1 in
tgl | dg2 | bmg) driver=intel && export INTEL_STUB_GPU_PLATFORM=$1 ;;
turing) driver=nouveau && export NOUVEAU_CHIPSET=164 NVK_I_WANT_A_BROKEN_VULKAN_DRIVER=1 ;;
ampere) driver=nouveau && export NOUVEAU_CHIPSET=172 NVK_I_WANT_A_BROKEN_VULKAN_DRIVER=1 ;;
m1) driver=asahi ;;
adreno750) driver=freedreno && export FD_GPU_ID=750 ;;
*) driver=radeon && export AMDGPU_GPU_ID=$1 ;;
esac

cached mesa debian13_unpack amd64 "$SUITE" libvulkan1 mesa-drm-shim mesa-vulkan-drivers
mesa=$PREFIX
libraries=$mesa/usr/lib/x86_64-linux-gnu
stub=$libraries/lib${driver/radeon/amdgpu}_noop_drm_shim.so
if [[ $driver == intel ]]; then
	cached intel-stub in_subshell build_intel_stub "$(cksum <"$mesa/usr/share/doc/mesa-drm-shim/changelog.Debian.gz")"
	stub=$PREFIX/libintel_noop_drm_shim.so
fi

conda_env lavapipe # for its validation layer
validation=$PREFIX
unset SCORIA_DEVICE VK_ICD_FILENAMES VK_ADD_DRIVER_FILES VK_ADD_LAYER_PATH VK_INSTANCE_LAYERS VK_LAYER_ENABLES VK_LOADER_DRIVERS_{SELECT,DISABLE}
export VK_DRIVER_FILES=$mesa/usr/share/vulkan/icd.d/${driver}_icd.json VK_LOADER_LAYERS_DISABLE='~implicit~'
export VK_LAYER_PATH=$validation/share/vulkan/explicit_layer.d VK_LAYER_VALIDATE_SYNC=1 VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1
export MESA_SHADER_CACHE_DISABLE=true SCORIA_CACHE_DIR=${SCORIA_CACHE_DIR:-$CACHE/pipelines}

if [[ -n ${SCORIA_CARD_LOG:-} ]]; then
	cached card-layer in_subshell build_layer "$(cat "$ROOT"/bench/cards/layer/* | cksum)"
	mkdir -p "$SCORIA_CARD_LOG"
	export VK_LAYER_PATH=$VK_LAYER_PATH:$PREFIX VK_INSTANCE_LAYERS=VK_LAYER_SCORIA_statistics
	export AGX_MESA_DEBUG=shaders # Apple's driver gives its code in no other way
fi

# The drivers need a newer C library than the machine may have, so their own loader starts the program.
# A process that the program starts does not get the card.
exec "$libraries/ld-linux-x86-64.so.2" --preload "$stub" --library-path "$libraries:$validation/lib" "$program" "${@:3}"

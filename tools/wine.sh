#!/usr/bin/env bash
# Runs tests as Windows programs, under Debian 13's Wine and on its lavapipe. Arguments go to go test.
# PACKAGES, a list between spaces, replaces the usual ones.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=tools/debian13.sh
source "$ROOT/tools/debian13.sh"

# The core, the command, and what has code of its own for Windows or handles files.
USUAL="./cmd/scoria ./pipeline ./memory ./vk ./internal/driver/... ./internal/exec/... ./internal/mem/... ./internal/files/diskcache ./internal/files/atomicfile ./internal/base/clock ./internal/files/matrixfile ./models/internal/hub"
LIBRARIES=usr/lib/x86_64-linux-gnu

# Wine starts its own programs again and again, so they must name Debian 13's loader themselves.
unpack_wine() {
	local zlib=$1/$LIBRARIES/wine/x86_64-windows/zlib1.dll program
	need_command patchelf patchelf
	debian13_unpack "$@"
	for program in wine64 wineserver64; do
		patchelf --set-interpreter "$1/$LIBRARIES/ld-linux-x86-64.so.2" "$1/usr/lib/wine/$program"
	done
	# Debian's wrapper and the server's path to its tables work only under /.
	ln -sf wineserver64 "$1/usr/lib/wine/wineserver"
	ln -s . "$1/usr/share/wine/wine"
	# Wine takes a library from its own folder only if that bears this mark.
	cp "$1/usr/x86_64-w64-mingw32/lib/zlib1.dll" "$zlib"
	printf 'Wine builtin DLL' | dd of="$zlib" bs=32 seek=2 conv=notrunc,sync status=none
}

# The server outlives each program, and so must not be started by one whose output go test waits for.
start_wine() {
	mkdir "$WINEPREFIX"
	trap '"${server[@]}" --kill && "${server[@]}" --wait; rm -rf "$SCRATCH"' EXIT
	{ "${server[@]}" --persistent && "${wine[@]}" wineboot --init; } >"$SCRATCH/boot.log" 2>&1 </dev/null ||
		die "Wine did not start: $(<"$SCRATCH/boot.log")"
}

go_test() { GOOS=windows GOARCH=amd64 go test -count=1 -vet=off -exec "$(printf "'%s' " "${wine[@]}")" "$@"; }

[[ $(uname -sm) == 'Linux x86_64' ]] || die "this needs Linux on x86-64. On Windows itself, run make test"
need_go
cd "$ROOT" || exit
read -ra packages <<<"${PACKAGES:-$USUAL}"
cached wine unpack_wine amd64 trixie wine wine64 mesa-vulkan-drivers libvulkan1
scratch
wine=(env "LD_LIBRARY_PATH=$PREFIX/$LIBRARIES" "$PREFIX/usr/lib/wine/wine64")
server=(env "LD_LIBRARY_PATH=$PREFIX/$LIBRARIES" "$PREFIX/usr/lib/wine/wineserver64")
unset DISPLAY WAYLAND_DISPLAY VK_ICD_FILENAMES VK_ADD_DRIVER_FILES SCORIA_DEVICE SCORIA_CACHE_DIR SCORIA_TEST_DRIVER
export WINEPREFIX=$SCRATCH/windows WINEDEBUG=${WINEDEBUG:--all} WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' XDG_RUNTIME_DIR=$SCRATCH
export VK_DRIVER_FILES=$PREFIX/usr/share/vulkan/icd.d/lvp_icd.json VK_LOADER_LAYERS_DISABLE='~implicit~' GALLIVM_PERF=nopt
# Wine's vulkan-1.dll offers no layers.
export CGO_ENABLED=0 SCORIA_TEST_VALIDATION=off
start_wine

# The loader behind Wine does not see what a Windows program sets for its child, so the driver is hidden from here.
go_test -skip '^TestNoDriver$' "$@" "${packages[@]}"
[[ -n ${PACKAGES:-} ]] || VK_DRIVER_FILES=$SCRATCH/missing.json SCORIA_TEST_NO_DRIVER=1 go_test -run '^TestNoDriver$' ./vk

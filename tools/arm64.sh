#!/usr/bin/env bash
# Runs the README's program as an arm64 binary, under QEMU and on Debian 13's arm64 lavapipe.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=tools/debian13.sh
source "$ROOT/tools/debian13.sh"

(($# == 0)) || usage ""
need_go
cd "$ROOT" || exit
scratch
# Unpacked, because installing it would register emulators with the machine's kernel. It is linked statically.
cached qemu debian13_unpack "$(dpkg --print-architecture)" trixie qemu-user
qemu=$PREFIX/usr/bin/qemu-aarch64
cached arm64 debian13_unpack arm64 trixie mesa-vulkan-drivers libvulkan1

CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build -o "$SCRATCH/readme" ./examples/gokernel

unset VK_ICD_FILENAMES VK_ADD_DRIVER_FILES SCORIA_DEVICE
export VK_DRIVER_FILES=$PREFIX/usr/share/vulkan/icd.d/lvp_icd.json VK_LOADER_LAYERS_DISABLE='~implicit~' XDG_RUNTIME_DIR=$SCRATCH
export SCORIA_CACHE_DIR=$SCRATCH/cache MESA_SHADER_CACHE_DISABLE=true GALLIVM_PERF=nopt
# Emulating pointer authentication would take much of the time.
check_readme_program timeout 10m "$qemu" -cpu cortex-a72 -L "$PREFIX" "$SCRATCH/readme"
say "the README's program works on arm64"

#!/bin/sh
# Tests, times and tunes Scoria on this machine's GPU, and writes one report. Try --help.
# It unpacks the archive beside it into SCORIA_KIT_WORK, by default ~/.cache/scoria-kit, which is safe to delete.
set -eu

die() {
	printf 'run: %s\n' "$*" >&2
	exit 1
}

unpack() {
	command -v xz >/dev/null || die "unpacking takes xz: install xz-utils"
	rm -rf "$kit"
	mkdir -p "$kit"
	xz --decompress --stdout "$archive" | tar -x --no-same-owner -C "$kit" || die "could not unpack $archive into $kit"
	: >"$kit/.complete"
}

# The machine's own libraries come first, but for a C++ library that is too old for the validation layer.
lend_missing_libraries() {
	known=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) || return 0
	rm -rf "$kit/lent"
	mkdir "$kit/lent"
	for library in "$kit"/spare/*.so.*; do
		case $known in
		*"	${library##*/} (libc6,"*) ;;
		*) ln -s "$library" "$kit/lent" ;;
		esac
	done
	own=$(printf '%s\n' "$known" | sed -n '/libstdc++\.so\.6 (libc6,/{s/.* => //p;q;}')
	grep -qsFf "$kit/libstdc++.version" "$own" || ln -s "$kit/lib/libstdc++.so.6" "$kit/lent"
	export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$kit/lent"
}

# Some container runtimes mount NVIDIA's driver in a folder that the loader does not read.
find_mounted_driver() {
	driver=/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json vendor=/usr/local/nvidia/share/glvnd/egl_vendor.d/10_nvidia.json
	[ -z "${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-}" ] && [ -f "$driver" ] || return 0
	export VK_DRIVER_FILES="$driver" VK_ICD_FILENAMES="$driver"
	[ ! -f "$vendor" ] || export __EGL_VENDOR_LIBRARY_FILENAMES="${__EGL_VENDOR_LIBRARY_FILENAMES:-$vendor}"
}

archive=$(dirname -- "$0")/kit.tar.xz
[ -f "$archive" ] || die "$archive is missing: copy the whole folder"
work=${SCORIA_KIT_WORK:-${XDG_CACHE_HOME:-${HOME:-$PWD}/.cache}/scoria-kit}
mkdir -p "$work" 2>/dev/null || true
[ -w "$work" ] || die "cannot write to $work: set SCORIA_KIT_WORK to another folder"
kit=$(CDPATH='' cd -- "$work" && pwd)/$(cksum <"$archive" | cut -d' ' -f1)
# Two runs would spoil each other's figures. The lock ends with the last process that inherits it.
exec 9>"$work/lock"
! command -v flock >/dev/null || flock -n 9 || die "another run is using $work"
[ -f "$kit/.complete" ] || unpack
lend_missing_libraries
find_mounted_driver
# The user's own tuning must not pass for the defaults.
export SCORIA_CACHE_DIR="$kit/cache"
exec "$kit/bin/compare" kit "$@"

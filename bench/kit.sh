#!/usr/bin/env bash
# Builds the kit for a real card into FOLDER: the script `run` and one archive. docs/gpu-kit.md describes it.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../tools/lib.sh"

LARGEST_KIT=$((60 << 20))
# The kernels' own tests come first, because a card is the only place for them.
FIRST_PACKAGES=(ops cluster models vk memory pipeline tests cmd/scoria)

# device_packages lists those whose tests open a device.
device_packages() {
	local module
	module=$(go list -m)
	{
		printf '%s\n' "${FIRST_PACKAGES[@]}"
		go list -test -f '{{.ImportPath}} {{join .Deps " "}} ' ./... |
			sed -n "\\| $module/scoriatest[ ]|s|^$module/*\([^ ]*\)\.test .*|\1|p" | sed 's/^$/./' | grep -vE '^(bench|tools|examples)(/|$)'
	} | awk '!seen[$0]++'
}

add_tests() {
	local package
	device_packages >"$contents/packages"
	while IFS= read -r package; do
		go test -c -vet=off -o "$contents/tests/$package/test" "./$package"
	done <"$contents/packages"
	# Tests read their data, and some read the sources and the docs.
	mkdir "$contents/source"
	git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$contents/source"
}

add_validation_layer() {
	local name=VkLayer_khronos_validation
	conda_env lavapipe
	cp "$PREFIX/lib/lib$name.so" "$contents/lib"
	sed "s|\"lib$name\\.so\"|\"./lib$name.so\"|" "$PREFIX/share/vulkan/explicit_layer.d/$name.json" >"$contents/lib/$name.json"
	grep -aoE 'GLIBCXX_3\.4\.[0-9]+' "$contents/lib/libstdc++.so.6" | sort -V | tail -n 1 >"$contents/libstdc++.version"
}

unpack_spares() {
	local download=(apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${@:2}") package
	mkdir -p "$1"
	cd "$1" || exit
	"${download[@]}" 2>/dev/null || { apt_update && "${download[@]}"; }
	for package in ./*.deb; do dpkg-deb --extract "$package" .; done
}

# A container often has a card's driver, but neither the loader nor the libraries that NVIDIA's needs even with no display.
add_spares() {
	mkdir "$contents/spare"
	if ! have apt-get; then
		say "without apt-get the kit gets no spare Vulkan loader, so the card's machine must have its own"
		return
	fi
	cached kit-spares unpack_spares libvulkan1 libegl1 libglvnd0 libxext6 libx11-6 libxcb1 libxau6 libxdmcp6 libbsd0 libmd0
	find "$PREFIX/usr/lib" -regex '.*\.so\.[0-9]+' -exec cp -L {} "$contents/spare" \;
}

(($# == 1)) || usage FOLDER
need_go
need_command xz xz-utils
need_command strip binutils
mkdir -p "$1"
folder=$(cd -- "$1" && pwd -P)
rm -f "$folder/run" "$folder/kit.tar.xz"
cd "$ROOT" || exit
scratch
contents=$SCRATCH/kit
GOFLAGS="$(go env GOFLAGS) -ldflags=-s"
export CGO_ENABLED=0 GOFLAGS

bench/build.sh "$contents"
add_tests
add_validation_layer
add_spares
strip --strip-debug "$contents"/lib/lib{stdc++,gcc_s,gomp}.so.*
git describe --always --dirty >"$contents/revision"

# The Go programs are much alike, so they lie side by side, and the dictionary holds several.
tar -c -C "$contents" --sort=name revision packages libstdc++.version lib spare source bin tests |
	xz --threads=1 --lzma2=preset=1,dict=64MiB,mode=normal,nice=32 >"$SCRATCH/kit.tar.xz"
size=$(($(cat "$SCRATCH/kit.tar.xz" bench/kit_run.sh | wc -c)))
((size < LARGEST_KIT)) || die "the kit has $size bytes, and must have under $LARGEST_KIT"
install -m 644 "$SCRATCH/kit.tar.xz" "$folder"
install bench/kit_run.sh "$folder/run"
say "built $folder, of $((size >> 20)) MiB. Copy it to the card's machine, and there run ./run"

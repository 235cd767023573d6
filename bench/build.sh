#!/usr/bin/env bash
# Builds the harness into a folder that runs on any like Linux machine, with no Go and no network: FOLDER/bin/compare.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../tools/lib.sh"

(($# == 1)) || usage FOLDER
[[ $OSTYPE == linux* ]] || die "the harness builds only on Linux"
need_command cc gcc libc6-dev
conda_env llama.cpp
mkdir -p "$1/bin" "$1/lib"
folder=$(cd -- "$1" && pwd -P)
cd "$ROOT" || exit

CGO_ENABLED=0 go build -o "$folder/bin/scoria" ./cmd/scoria
CGO_ENABLED=0 go build -o "$folder/bin/compare" ./bench
cp bench/peers/pytorch.py "$PREFIX/bin/llama-bench" "$folder/bin"
compile=(cc -O2 -Wall -Wextra)
"${compile[@]}" -I "$PREFIX/include" bench/peers/ggml.c -o "$folder/bin/ggml" -L "$PREFIX/lib" -lggml-base -lggml-vulkan -lm \
	-Wl,-rpath-link,"$PREFIX/lib" -Wl,-rpath,"\$ORIGIN/../lib"

# The Vulkan loader stays behind, so that all contestants use the machine's own.
while read -r name _ path _; do
	[[ $path == "$PREFIX"/* ]] || continue
	case $name in
	libvulkan.*) ;;
	libmkl_rt.*) "${compile[@]}" -shared -fPIC bench/peers/no_mkl.c -o "$folder/lib/$name" ;;
	*) cp -L "$path" "$folder/lib/$name" ;;
	esac
done < <(ldd "$PREFIX/bin/llama-bench")
say "built $folder/bin/compare"

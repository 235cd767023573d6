#!/usr/bin/env bash
# Builds the command in this folder and ggml's side, and runs it. --help lists the flags.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/lib.sh"

build_peer() {
	need_command cc gcc libc6-dev
	mkdir -p "$1"
	cc -O2 -Wall -Wextra -I "$2/include" "$ROOT/bench/peers/ggml.c" -o "$1/ggml" -L "$2/lib" -lggml-base -lggml-vulkan -lm -Wl,-rpath,"$2/lib"
}

need_go
conda_env llama.cpp
cached ggml-peer build_peer "$PREFIX" "$(cksum <"$ROOT/bench/peers/ggml.c")"
CGO_ENABLED=0 go build -C "$ROOT" -o .cache/cards ./bench/cards
exec "$ROOT/.cache/cards" --root "$ROOT" --ggml "$PREFIX/ggml" --cache "$CACHE/ggml-kernels" "$@"

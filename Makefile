# docs/contributing.md describes the targets, and the variables DRIVERS, PACKAGES and FUZZTIME.

PLATFORMS := linux/arm64 windows/amd64 darwin/arm64 linux/386 freebsd/amd64

.PHONY: help demo test test-race test-real test-window test-outside test-windows test-arm64 test-cards test-gomlx test-beam test-simulated soak fuzz bench compare gpu-kit test-kit winners lint shaders api cross
.NOTPARALLEL:

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: ## cluster handwritten digits under every memory strategy
	@tools/demo.sh

test: ## run the tests on each software driver
	@tools/test.sh all

test-race: ## run the core packages with the race detector and GOGC=1
	@tools/test.sh race

test-real: ## run the tests on pretrained models; downloads 1.5 GB once
	@tools/test.sh real

test-window: ## run the window tests under Xvfb
	@tools/test.sh window

test-outside: ## install the command and build the README's program as a user would
	@tools/outside.sh

test-cards: ## compile the kernels for ten real cards and hold them to ggml's; ARGS go to bench/cards
	@bench/cards/run.sh $(ARGS)

test-gomlx: ## test the backend for GoMLX, its training and ONNX models; downloads Go 1.27 and 90 MB once
	@tools/gomlx.sh

test-beam: ## test the transforms for Apache Beam on Prism, in a network namespace
	@tools/beam.sh

test-simulated: ## run the kernels of AMD, Intel and NVIDIA cards on lavapipe, and the real models on them
	@tools/test.sh simulated

test-windows: ## run the core packages and the command as Windows programs, under Wine
	@tools/wine.sh

test-arm64: ## run the README's program as an arm64 program, under QEMU
	@tools/arm64.sh

soak: ## run the long tests, the race suite and the fuzzers
	@tools/test.sh soak

fuzz: ## run every fuzz target for FUZZTIME
	@tools/test.sh fuzz

bench: ## run the benchmarks on this machine's own driver
	@tools/test.sh bench

compare: ## time Scoria against ggml-vulkan and PyTorch; ARGS go to the harness
	@bench/build.sh .cache/compare
	@.cache/compare/bin/compare --out .cache/compare $(ARGS)

gpu-kit: ## build .cache/gpu-kit, which tests, times and tunes on a machine with a card
	@bench/kit.sh .cache/gpu-kit

test-kit: gpu-kit ## build the kit, and run a few quick parts of it on lavapipe
	@bench/kit_check.sh .cache/gpu-kit

winners: ## make the winners in the kit's REPORT the defaults of their architecture
	@CGO_ENABLED=0 go run ./bench winners "$(or $(REPORT),scoria-report/report.json)"

lint: ## lint the Go, shell and Python files
	@tools/lint.sh

shaders: ## compile the GLSL to the committed SPIR-V
	@tools/glslc.sh

api: ## record additions to the exported API in api.txt
	@go run ./tools/api -write $(ARGS)
	@go run -C gomlx github.com/scoria-gpu/scoria/tools/api -write $(ARGS)
	@go run -C beam github.com/scoria-gpu/scoria/tools/api -write $(ARGS)

cross: ## build for the other platforms, without cgo
	@set -e; for platform in $(PLATFORMS); do \
		echo "$$platform"; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./...; \
	done

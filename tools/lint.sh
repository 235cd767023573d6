#!/usr/bin/env bash
# Lints the Go, shell and Python files, or only the kinds named.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

status=0

check() { "$@" || status=1; }

# build_linter FOLDER VERSION TOOLCHAIN is for a Go that is newer than conda-forge's linter can read.
build_linter() { CGO_ENABLED=0 GOBIN=$1/bin GOTOOLCHAIN=$3 go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$2"; }

lint_go() {
	conda_env golangci-lint
	check env CGO_ENABLED=0 "$PREFIX/bin/golangci-lint" run ./...
	check env -C gomlx CGO_ENABLED=0 "$PREFIX/bin/golangci-lint" run ./...
	check env -C beam CGO_ENABLED=0 "$PREFIX/bin/golangci-lint" run ./...
	need_glfw
	check env CGO_ENABLED=1 "$PREFIX/bin/golangci-lint" run --build-tags glfw ./window ./examples/particles
	cached golangci-lint-newer build_linter v2.15.0 "$GOMLX_TOOLCHAIN"
	check env -C gomlx/examples CGO_ENABLED=0 GOTOOLCHAIN="$GOMLX_TOOLCHAIN" "$PREFIX/bin/golangci-lint" run ./...
}

lint_shell() {
	local file
	need_command shellcheck shellcheck
	while IFS= read -r file; do
		check shellcheck --external-sources "$file"
	done < <(tree_files '*.sh' && echo .ci/run)
}

lint_python() {
	local file
	# The libraries are those that the fixture generators import.
	python_env python ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 safetensors==0.8.0 scikit-learn==1.9.1 gguf==0.19.0 tokenizers==0.23.3 onnx==1.24.0
	# One at a time, because mypy refuses two scripts of the same name.
	while IFS= read -r file; do
		check "$PREFIX/bin/ruff" check --quiet --no-cache "$file"
		check "$PREFIX/bin/ruff" format --quiet --no-cache --diff "$file"
		check "$PREFIX/bin/mypy" --strict --no-error-summary --cache-dir "$PREFIX/mypy-cache" "$file"
	done < <(tree_files '*.py')
}

cd "$ROOT" || exit
(($#)) || set -- go shell python
for kind; do
	say "$kind"
	case $kind in
	go) lint_go ;;
	shell) lint_shell ;;
	python) lint_python ;;
	*) usage "[go|shell|python]..." ;;
	esac
done
((status == 0)) || die "found problems"

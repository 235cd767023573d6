#!/usr/bin/env bash
# Lints the Go, shell and Python files, or only the kinds named.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

status=0

check() { "$@" || status=1; }

lint_go() {
	conda_env golangci-lint
	check env CGO_ENABLED=0 "$PREFIX/bin/golangci-lint" run ./...
	need_glfw
	check env CGO_ENABLED=1 "$PREFIX/bin/golangci-lint" run --build-tags glfw ./window ./examples/particles
}

lint_shell() {
	local file
	need_command shellcheck shellcheck
	while IFS= read -r file; do
		check shellcheck --external-sources "$file"
	done < <(tree_files '*.sh' && echo .ci/run)
}

# make_venv FOLDER PYTHON_VERSION REQUIREMENT...
make_venv() {
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv || die "python3 cannot make a venv"
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet "${@:3}"
}

lint_python() {
	local file
	need_command python3 python3 python3-venv
	# The libraries are those that the fixture generators import.
	cached python make_venv "$(python3 --version)" \
		ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 safetensors==0.8.0 scikit-learn==1.9.1 gguf==0.19.0 tokenizers==0.23.3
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

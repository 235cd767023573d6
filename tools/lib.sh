# shellcheck shell=bash
# Sourced by every script here: pinned versions, the download cache and the installers.
# Kept to bash 3.2, which macOS ships.

set -euo pipefail

SELF=${0##*/}
ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=${SCORIA_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/scoria-dev}
[[ $CACHE == /* ]] || CACHE=$PWD/$CACHE
export SCORIA_DEV_CACHE=$CACHE

say() { printf '%s: %s\n' "$SELF" "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
in_ci() { [[ ${CI:-} == true ]]; }

usage() {
	printf 'usage: %s %s\n' "$SELF" "$*" >&2
	exit 2
}

# scratch sets SCRATCH to a new folder that is removed on exit.
scratch() {
	SCRATCH=$(mktemp -d)
	trap 'rm -rf "$SCRATCH"' EXIT
}

# first_file prints the first of its arguments that exists, and fails if none does.
first_file() {
	local file
	for file; do
		if [[ -f $file ]]; then
			printf '%s\n' "$file"
			return
		fi
	done
	return 1
}

# tree_files PATTERN lists matching files relative to ROOT, outside hidden folders.
tree_files() {
	(cd "$ROOT" && find . -name '.?*' -prune -o -type f -name "$1" -print) | sed 's|^\./||' | LC_ALL=C sort
}

readme_program() { awk '/^```go$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$ROOT/README.md"; }

# check_readme_program COMMAND... fails unless the command prints what the README's program says that it does.
check_readme_program() {
	local expected printed
	expected=$(readme_program | sed -n 's|.*// Output: ||p')
	[[ -n $expected ]] || die "the README's first Go block has no comment '// Output: ...'"
	printed=$("$@")
	[[ $printed == "$expected" ]] || die "the README's program printed '$printed', not '$expected'"
}

# locked NAME COMMAND... runs COMMAND in a subshell, one at a time where flock exists.
locked() {
	mkdir -p "$CACHE" 2>/dev/null || true
	[[ -w $CACHE ]] || die "cannot write to $CACHE: give it back to $(id -un), or set SCORIA_DEV_CACHE to another folder"
	(
		if have flock && ! flock -n 9; then
			say "waiting for another installation of $1"
			flock 9
		fi
		"${@:2}" 9>&-
	) 9>"$CACHE/$1.lock" >&2 </dev/null
}

# cached NAME BUILD PIN... sets PREFIX to a folder that `BUILD FOLDER PIN...` has filled.
# The folder's name follows the pins, and it counts only once BUILD has finished.
# Never call it in a condition: that would turn off errexit inside BUILD.
cached() {
	local sum
	sum=$(printf '%s\n' "${@:3}" "$(uname -sm)" "$CACHE" | cksum)
	PREFIX=$CACHE/$1-${sum%% *}
	[[ -f $PREFIX/.complete ]] || locked "$1" fill_prefix "${@:2}"
}

fill_prefix() {
	[[ ! -f $PREFIX/.complete ]] || return 0
	say "installing ${*:2} in $PREFIX"
	rm -rf "$PREFIX"
	"$1" "$PREFIX" "${@:2}"
	touch "$PREFIX/.complete"
}

need_micromamba() {
	have micromamba || die "micromamba is not on PATH, and the pinned tools come from conda-forge through it." \
		"Install it first: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

conda_create() {
	need_micromamba
	locked conda micromamba create --yes --quiet --root-prefix "$CACHE/mamba" --prefix "$1" \
		--override-channels --channel conda-forge "${@:2}"
}

# conda_env NAME sets PREFIX to a pinned conda-forge environment.
conda_env() {
	case $1 in
	shaderc) cached "$1" conda_create shaderc=2026.3 spirv-tools=2026.4 ;;
	headers) cached "$1" conda_create libvulkan-headers=1.4.341 ;;
	grammar) cached "$1" conda_create spirv-headers=1.4.350 ;;
	lavapipe) cached "$1" conda_create mesa-lavapipe=26.2 vulkan-validation-layers=1.4.341 ;;
	llama.cpp) cached "$1" conda_create llama.cpp=9222 ;;
	golangci-lint) cached "$1" conda_create golangci-lint=2.12.2 ;;
	*) die "no conda environment is named $1" ;;
	esac
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_update() {
	[[ -z ${APT_UPDATED:-} ]] || return 0
	APT_UPDATED=1
	# One broken repository fails the update, but need not fail the installation.
	locked apt as_root apt-get -qq update || say "apt-get update failed; using the old package lists"
}

apt_install() {
	have apt-get || return 1
	say "installing $*"
	if ! as_root true; then
		say "could not become root. As root, run: apt-get update && apt-get install $*"
		return 1
	fi
	# An interrupted dpkg leaves its journal here, and apt refuses to work until that is replayed.
	if [[ -n $(ls /var/lib/dpkg/updates 2>/dev/null) ]]; then
		locked apt as_root env DEBIAN_FRONTEND=noninteractive dpkg --configure -a || true
	fi
	apt_update
	locked apt as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "$@"
}

# need_packages installs those of the named Debian packages that are missing.
need_packages() {
	local package missing=()
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
	done
	((${#missing[@]} == 0)) || apt_install "${missing[@]}" || die "could not install ${missing[*]}"
}

# need_glfw installs what building with the tag glfw takes.
need_glfw() {
	need_packages gcc libc6-dev libx11-dev libgl-dev libxcursor-dev libxrandr-dev libxinerama-dev libxi-dev libxxf86vm-dev
}

# need_command COMMAND PACKAGE...
need_command() {
	have "$1" || apt_install "${@:2}" || die "$1 is missing: install it and try again"
}

# A minimal Debian has no certificates, without which Go cannot fetch modules.
need_go() {
	have go || die "go is not on PATH: install it from https://go.dev/dl. Run this without sudo, which resets PATH."
	if have apt-get && [[ ! -f /etc/ssl/certs/ca-certificates.crt ]]; then
		apt_install ca-certificates || say "going on with the modules that Go already has"
	fi
}

# manifest KIND GLOB prints the first installed Vulkan manifest that matches.
manifest() {
	local folder
	for folder in "${XDG_DATA_HOME:-$HOME/.local/share}" /etc /usr/local/share /usr/share /opt/homebrew/share \
		/opt/homebrew/etc /usr/local/etc ${VULKAN_SDK:+"$VULKAN_SDK/share"}; do
		# shellcheck disable=SC2086 # $2 is a glob
		first_file "$folder/vulkan/$1.d/"$2 && return
	done
	return 1
}

on_windows() { [[ $OSTYPE == msys* || $OSTYPE == cygwin* ]]; }

find_loader() {
	if on_windows; then
		first_file "$(cygpath -S)/vulkan-1.dll"
	elif [[ $OSTYPE == darwin* ]]; then
		first_file {/opt/homebrew,/usr/local,"${VULKAN_SDK:-/usr}"}/lib/lib{vulkan.1,MoltenVK}.dylib
	else
		local folders
		IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/lib:/usr/lib64:/usr/local/lib:/usr/lib/$(uname -m)-linux-gnu"
		first_file "${folders[@]/%//libvulkan.so.1}"
	fi
}

find_lavapipe() {
	[[ -z ${SCORIA_LAVAPIPE_ICD:-} ]] || { first_file "$SCORIA_LAVAPIPE_ICD"; return; }
	manifest icd "lvp_icd.$(uname -m).json" || manifest icd 'lvp_icd*.json'
}

find_layer() {
	local name=VkLayer_khronos_validation.json folders
	IFS=: read -ra folders <<<"${VK_LAYER_PATH:-}:${VK_ADD_LAYER_PATH:-}:"
	first_file "${folders[@]/%//$name}" "${VULKAN_SDK:-}/Bin/$name" || manifest explicit_layer "$name"
}

vulkan_advice() {
	cat >&2 <<'END'
Install the Vulkan loader, a driver and, for the tests, the validation layer:
  Debian, Ubuntu  apt-get install libvulkan1 mesa-vulkan-drivers vulkan-validationlayers
  Fedora          dnf install vulkan-loader mesa-vulkan-drivers vulkan-validation-layers
  Arch            pacman -S vulkan-icd-loader vulkan-swrast vulkan-validation-layers
  macOS           brew install vulkan-loader molten-vk mesa vulkan-validationlayers
  Windows         your GPU's driver and the Vulkan SDK, with make and bash from MSYS2
SCORIA_LAVAPIPE_ICD can name a lavapipe manifest outside the usual folders.
To test on the machine's own GPU instead: make test DRIVERS=system
END
}

# provide_vulkan PART... installs the missing ones of loader, lavapipe and layer.
# Where it cannot, it says what to install and fails.
provide_vulkan() {
	local part parts=() packages=()
	for part; do
		"find_$part" >/dev/null && continue
		parts+=("$part")
		case $part in
		loader) packages+=(libvulkan1) ;;
		lavapipe) packages+=(mesa-vulkan-drivers) ;;
		layer) packages+=(vulkan-validationlayers) ;;
		esac
	done
	((${#parts[@]} > 0)) || return 0
	apt_install "${packages[@]}" || true
	for part in "${parts[@]}"; do
		"find_$part" >/dev/null && continue
		say "found no Vulkan $part"
		vulkan_advice
		return 1
	done
}

# make_venv FOLDER PYTHON_VERSION REQUIREMENT...
make_venv() {
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv || die "python3 cannot make a venv"
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet "${@:3}"
}

# python_env NAME REQUIREMENT... sets PREFIX to a virtual environment.
python_env() {
	need_command python3 python3 python3-venv
	cached "$1" make_venv "$(python3 --version)" "${@:2}"
}

sha256() {
	if have sha256sum; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -d' ' -f1
}

# download_model FOLDER REPOSITORY PATH SHA256 takes one file from the Hugging Face hub.
download_model() {
	local endpoint=${HF_ENDPOINT:-https://huggingface.co} file=$1/${3##*/} sum
	local url=${endpoint%/}/$2/resolve/main/$3
	need_command curl curl ca-certificates
	mkdir -p "$1"
	curl --fail --location --silent --show-error --retry 3 --connect-timeout 60 \
		--speed-limit 1024 --speed-time 300 --output "$file" "$url" ||
		die "could not download $url. Set HF_ENDPOINT to a mirror."
	sum=$(sha256 "$file")
	if [[ $sum != "$4" ]]; then
		rm "$file"
		die "$url has the SHA-256 $sum, not $4"
	fi
}

# GoMLX needs a newer Go than Scoria does, which the go command fetches.
export GOMLX_TOOLCHAIN=go1.27.3

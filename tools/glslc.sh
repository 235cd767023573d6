#!/usr/bin/env bash
# Compiles GLSL to the committed SPIR-V with the pinned shaderc, and validates it.
#
#   shaders/NAME.comp    gives internal/kernel/shaders/spirv/NAME.spv, optimised
#   any other NAME.comp, or NAME.hlsl, gives NAME.spv beside it, unoptimised so that names stay
#
# A source with lines `// variant SUFFIX: -DA=1 -DB` gives NAME_SUFFIX.spv for each instead.
# One with -gVS has debug information, which only glslang writes.
# NAME arguments are paths or base names. --check changes nothing, and fails on SPIR-V that
# is stale, missing or orphaned.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

fail() {
	say "$@"
	status=1
}

is_builtin() { [[ ${1%/*} == shaders ]]; }

# outputs SOURCE prints a line for each output: SOURCE, OUTPUT and its flags, between tabs.
outputs() {
	local stem=${1%.*} line variants=0
	local form='^// variant ([A-Za-z0-9_]+):(( +(-D[A-Za-z_]|-gVS|--target-env=)[^ ]*)*) *$'
	! is_builtin "$1" || stem=internal/kernel/shaders/spirv/${stem##*/}
	while IFS= read -r line; do
		[[ $line =~ $form ]] || die "$1: expected '// variant SUFFIX: -DA=1 -DB', found '$line'"
		printf '%s\t%s\t%s\n' "$1" "${stem}_${BASH_REMATCH[1]}.spv" "${BASH_REMATCH[2]}"
		variants=1
	done < <(grep -E '^// variant [^ ]+ *(:|-D)' "$1" | tr -d '\r')
	((variants)) || printf '%s\t%s\t\n' "$1" "$stem.spv"
}

# matches NAME prints the sources that NAME stands for.
matches() {
	local source path=$1
	[[ $path == /* ]] || path=$caller/$path
	while IFS= read -r source; do
		if [[ $source -ef $path || /$source == */"${1%.comp}.comp" ]]; then
			printf '%s\n' "$source"
		fi
	done <"$SCRATCH/sources"
}

# compile SOURCE OUTPUT TARGET FLAGS
compile() {
	local flags
	read -ra flags <<<"$4"
	if [[ $4 == *-gVS* ]]; then # which records its folder and its arguments, so those have no path of ours
		(cd / && "$PREFIX/bin/glslang" --quiet --stdin -S comp --target-env "$3" "${flags[@]}" -o /dev/fd/3 >&2) <"$1" 3>"$2"
	else
		"$PREFIX/bin/glslc" -fshader-stage=compute --target-env="$3" -Werror "${flags[@]}" -I shaders -o "$2" "$1"
	fi
}

# build SOURCE OUTPUT FLAGS
build() {
	local new=$SCRATCH/new.spv optimise='' target=vulkan1.2
	! is_builtin "$1" || optimise=-O
	[[ ! $3 =~ --target-env=([^ ]+) ]] || target=${BASH_REMATCH[1]}
	if ! compile "$1" "$new" "$target" "$optimise $3" ||
		! "$PREFIX/bin/spirv-val" --target-env "$target" "$new"; then
		fail "could not build $2"
	elif cmp -s "$new" "$2"; then
		return
	elif ((!check)); then
		mkdir -p "$(dirname "$2")"
		mv "$new" "$2"
		say "wrote $2"
	elif [[ -f $2 ]]; then
		fail "$2 is stale: run tools/glslc.sh"
	else
		fail "$2 is missing: run tools/glslc.sh"
	fi
}

# Only internal/kernel/shaders/spirv is wholly generated, so only there is an orphan deleted. NAME_gen.spv is from scoria gen.
find_orphans() {
	local orphan
	while IFS= read -r orphan; do
		if ((!check)) && [[ $orphan == internal/kernel/shaders/spirv/* ]]; then
			rm "$orphan"
			say "removed $orphan"
		else
			fail "$orphan is orphaned: no source gives it"
		fi
	done < <(tree_files '*.spv' | grep -v '_gen\.spv$' | LC_ALL=C comm -23 - "$SCRATCH/outputs")
}

check=0 status=0 caller=$PWD names=()
for argument; do
	case $argument in
	--check) check=1 ;;
	-*) usage "[--check] [NAME...]" ;;
	*) names+=("$argument") ;;
	esac
done
cd "$ROOT" || exit
scratch

{ tree_files '*.comp' && tree_files '*.hlsl'; } >"$SCRATCH/sources"
if ((${#names[@]})); then
	for name in "${names[@]}"; do
		matches "$name" | grep . || die "no shader source is named $name"
	done >"$SCRATCH/chosen"
	sort -u "$SCRATCH/chosen" >"$SCRATCH/sources"
fi

while IFS= read -r source; do outputs "$source"; done <"$SCRATCH/sources" >"$SCRATCH/plan"
cut -f2 "$SCRATCH/plan" | LC_ALL=C sort >"$SCRATCH/outputs"
twice=$(uniq -d "$SCRATCH/outputs")
[[ -z $twice ]] || die "more than one source or variant gives $twice"

conda_env shaderc
while IFS=$'\t' read -r source output defines; do
	build "$source" "$output" "$defines"
done <"$SCRATCH/plan"
((${#names[@]})) || find_orphans
exit "$status"

#!/usr/bin/env bash
# Uses the tracked files as a stranger would, without cgo: from a git URL, then from a module zip.
# Each time it installs the command and builds the README's program, and runs both.
# From the git URL it also takes the backend for GoMLX.
# shellcheck source=tools/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/lib.sh"

VERSION=v0.0.0-outside
# Every user downloads the zip, so fixtures must not swell it unnoticed.
LARGEST_ZIP=$((12 << 20))

# A repository of its own can be tagged, and is whole even if the checkout is shallow.
publish_repository() (
	git ls-files -z >"$SCRATCH/tracked"
	git init --quiet --bare "$SCRATCH/repository"
	export GIT_DIR=$SCRATCH/repository GIT_WORK_TREE=$ROOT GIT_CONFIG_GLOBAL=/dev/null
	git update-index --add --remove -z --stdin <"$SCRATCH/tracked"
	# As for a release, the backend requires the version that it is tagged with.
	blob=$(go mod edit -require "$module@$VERSION" -print gomlx/go.mod | git hash-object -w --stdin)
	git update-index --cacheinfo "100644,$blob,gomlx/go.mod"
	git -c user.name=outside -c user.email=outside@example.com commit --quiet --message "$VERSION"
	git tag "$VERSION"
	git tag "gomlx/$VERSION"
)

# Go has made the zip from the repository, as a public proxy does.
publish_zip() {
	local folder=$SCRATCH/proxy/$module/@v size
	mkdir -p "$folder"
	cp "$GOMODCACHE/cache/download/$module/@v/$VERSION".{info,mod,zip} "$folder"
	echo "$VERSION" >"$folder/list"
	size=$(($(wc -c <"$folder/$VERSION.zip")))
	say "the zip has $size bytes"
	((size <= LARGEST_ZIP)) || die "the zip is larger than $LARGEST_ZIP bytes"
}

check_embedded_files() {
	local file
	while IFS= read -r file; do
		[[ -f $GOMODCACHE/$module@$VERSION${file#"$module"} ]] || die "the zip lacks the embedded file $file"
	done <<<"$embedded"
}

on_driver() { "$ROOT/tools/with-driver.sh" lavapipe "$@"; }

use_command() {
	GOBIN=$PWD go install "$module/cmd/scoria@$VERSION"
	on_driver ./scoria kmeans "$ROOT/testdata/digits/digits.csv" -k 10
}

use_readme_program() {
	readme_program >main.go
	go mod init example.com/readme
	go get -tool "$module/cmd/scoria@$VERSION"
	go generate
	go build
	check_readme_program on_driver ./readme
}

use_backend() {
	cat >backend.go <<-GO
		package main
		import (
			"fmt"
			"github.com/gomlx/compute"
			"github.com/gomlx/compute/support/testutil"
			_ "$module/gomlx"
		)
		func main() {
			fmt.Println(testutil.Exec1(compute.MustNew(), []any{[]float32{1, 2}}, func(f compute.Function, x []compute.Value) (compute.Value, error) { return f.Neg(x[0]) }))
		}
	GO
	go get "$module/gomlx@$VERSION"
	go build -mod=mod backend.go
	[[ $(GOMLX_BACKEND=scoria:budget=1MiB on_driver ./backend) == '[-1 -2] <nil>' ]] || die "the backend for GoMLX gives a wrong answer"
}

# use_from NAME starts from an empty folder and an empty module cache.
use_from() (
	say "from $1"
	rm -rf "$GOMODCACHE"
	mkdir "$SCRATCH/$1"
	cd "$SCRATCH/$1" || exit
	use_command
	use_readme_program
	check_embedded_files
	[[ $1 != git ]] || use_backend
)

(($# == 0)) || usage ""
cd "$ROOT" || exit
scratch
export CGO_ENABLED=0 GOWORK=off
module=$(go list -m)
embedded=$(go list -f '{{range .EmbedFiles}}{{$.ImportPath}}/{{println .}}{{end}}' ./... | grep .)
publish_repository

# The made-up version stays out of the user's module cache, which serves as a proxy for the dependencies.
proxies=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
GOFLAGS="$(go env GOFLAGS) -modcacherw"
export GOFLAGS GOMODCACHE=$SCRATCH/modules GONOSUMDB=$module

GOPROXY=$proxies GONOPROXY=$module GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0=url.file://$SCRATCH/repository.insteadOf GIT_CONFIG_VALUE_0=https://$module use_from git
publish_zip
GOPROXY=file://$SCRATCH/proxy,$proxies GONOPROXY=none use_from zip
say "both ways work"

# shellcheck shell=bash
# Sourced after lib.sh: Debian 13's packages, unpacked into a folder rather than installed.
# apt runs with lists and a package state of its own, so the machine's stay as they are.
# SUITE is trixie or trixie-backports. SCORIA_DEBIAN_MIRROR names a mirror where the machine is not Debian.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# debian_mirror prints the address that the machine takes its own release from.
debian_mirror() {
	local release mirror=${SCORIA_DEBIAN_MIRROR:-}
	if [[ -z $mirror ]] && grep -qsx ID=debian /etc/os-release; then
		release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
		# shellcheck disable=SC2016 # apt fills this in
		mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" 'Component: main' | sed -n 1p)
	fi
	[[ -n $mirror ]] || die "apt's sources name no Debian mirror: set SCORIA_DEBIAN_MIRROR to the address of one"
	printf '%s\n' "$mirror"
}

# private_apt STATE ARCH ARG... runs apt-get as if on an empty machine of that architecture.
private_apt() {
	apt-get -qq -y -o Dir::Etc::SourceList="$1/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null -o Dir::State="$1" -o Dir::State::status="$1/status" \
		-o Dir::Cache="$1/cache" -o APT::Architecture="$2" -o APT::Architectures="$2" -o APT::Sandbox::User="$(id -un)" \
		-o Acquire::Languages=none -o Acquire::Retries=3 "${@:3}" >&2 </dev/null
}

# private_lists STATE ARCH TYPE SUITE fills STATE with the lists of TYPE, deb or deb-src.
private_lists() {
	local mirror suite
	have apt-get || die "Debian 13's packages are fetched with apt-get, which this machine lacks"
	[[ -f $DEBIAN_KEYRING ]] || need_packages debian-archive-keyring
	mirror=$(debian_mirror)
	mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
	: >"$1/status"
	for suite in $(printf '%s\n' trixie "$4" | sort -u); do
		printf '%s [signed-by=%s] %s %s main\n' "$3" "$DEBIAN_KEYRING" "$mirror" "$suite"
	done >"$1/sources.list"
	# The machine's hooks, such as PackageKit's, are about its own lists.
	printf '#clear APT::Update;\n' >"$1/no-hooks"
	private_apt "$1" "$2" -c "$1/no-hooks" --error-on=any update
}

# debian13_unpack FOLDER ARCH SUITE PACKAGE... unpacks packages and all that they depend on. It suits `cached`.
# No maintainer script runs. As on Debian itself, bin, lib and lib64 lead into usr.
debian13_unpack() {
	local state=$1/.apt package name
	private_lists "$state" "$2" deb "$3"
	private_apt "$state" "$2" --download-only --no-install-recommends --target-release "$3" install "${@:4}"
	for package in "$state"/cache/archives/*.deb; do dpkg-deb --extract "$package" "$1"; done
	for name in bin lib lib64; do
		[[ -e $1/$name || ! -d $1/usr/$name ]] || ln -s "usr/$name" "$1/$name"
	done
	rm -rf "$state"
}

# debian13_source FOLDER SUITE PACKAGE unpacks the upstream source of a package, without Debian's patches.
debian13_source() {
	local state=$1/.apt arch
	need_command xz xz-utils
	arch=$(dpkg --print-architecture)
	private_lists "$state" "$arch" deb-src "$2"
	(cd "$state" && private_apt "$state" "$arch" --download-only --tar-only --target-release "$2" source "$3")
	tar -xf "$(first_file "$state"/*.orig.tar.{xz,gz,bz2})" -C "$1" --strip-components 1
	rm -rf "$state"
}

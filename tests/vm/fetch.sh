#!/usr/bin/env bash
# Usage: fetch.sh CACHE NAME...
# Unpacks guest kernels, arm64 libraries, Prometheus, servers and interpreters into CACHE/NAME. Nothing is
# installed, and the machine's own apt state is left alone.
set -euo pipefail

cache=$(realpath -m "$1")
shift

mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' |
		sed -n -E "s,(/$1)/?\$,\\1,p" | sed -n 1p
}

# Points apt at private lists for one architecture and release.
use_archive() {
	local arch=$1 suite=$2 state=$cache/apt/$1-$2
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]' main security

	main=$(mirror debian)
	security=$(mirror debian-security)
	[[ -n $main ]] || { echo "fetch.sh: apt has no Debian mirror to download from" >&2 && exit 1; }
	mkdir -p "$state/lists/partial" "$state/archives/partial"
	{
		echo "deb $key $main $suite main"
		[[ -z ${3:-} ]] || echo "deb-src $key $main $suite main"
		[[ $suite == *-backports ]] ||
			echo "deb $key ${security:-$main-security} $suite-security main"
	} >"$state/sources.list"
	apt_options=(-qq "-oAPT::Architecture=$arch" "-oAPT::Architectures=$arch"
		-oAPT::Sandbox::User=root -oDir::State::status=/dev/null -oDebug::NoLocking=1
		"-oDir::State::Lists=$state/lists" "-oDir::Cache=$state"
		"-oDir::Etc::SourceList=$state/sources.list" -oDir::Etc::SourceParts=/dev/null)
	archives=$state/archives
	apt-get "${apt_options[@]}" update
}

newest() {
	apt-cache "${apt_options[@]}" pkgnames linux- | grep -E "^$1\$" | sort -V | tail -1
}

# Keeps the image, the modules of a virtio disk, and a small one for the tests of module functions.
kernel() {
	local arch=$1 suite=$2 package

	use_archive "$arch" "$suite"
	for pattern in "${@:3}"; do
		package=$(newest "$pattern") && break
	done
	# The newest have their modules in a package apart.
	printf '%s\n' "$package" "${package/-binary-/-modules-}" | sort -u |
		(cd "$work" && xargs apt-get "${apt_options[@]}" download)
	find "$work" -maxdepth 1 -name '*.deb' -exec dpkg -x {} "$work/root" \;
	find "$work/root" -name 'vmlinuz*' -type f -exec mv {} "$work/vmlinuz" \;
	find "$work/root" -regextype egrep -regex '.*/(dummy|virtio(_blk|_ring|_pci.*)?)\.ko.*' \
		-exec mv {} "$work/" \;
	find "$work" -maxdepth 1 -name '*.xz' -exec unxz {} \;
	rm -r "$work/root" "$work"/*.deb
}

sysroot() {
	# shellcheck source=/dev/null
	use_archive arm64 "$(. /etc/os-release && echo "$VERSION_CODENAME")"
	apt-get "${apt_options[@]}" install --download-only --no-install-recommends \
		busybox-static libbpf-dev libdw-dev libiberty-dev libjson-c-dev libncurses-dev \
		libbz2-dev libmicrohttpd-dev libpfm4-dev libcmocka-dev libstdc++6 libstd-rust-dev tmux \
		python3-minimal
	find "$archives" -name '*.deb' -exec dpkg -x {} "$work" \; -delete
	[[ -d $work/lib ]] || ln -s usr/lib "$work/lib"
	# Absolute links would lead to this machine's files.
	find "$work" -type l -lname '/*' | while read -r link; do
		ln -srfn "$work$(readlink "$link")" "$link"
	done
}

# The source of the version that is installed, as its headers are the ones in use.
zydis() {
	# shellcheck source=/dev/null
	use_archive amd64 "$(. /etc/os-release && echo "$VERSION_CODENAME")" with-sources
	(cd "$work" && apt-get "${apt_options[@]}" source --download-only zydis &&
		tar -xf zydis_*.orig.tar.* --strip-components=1 && rm zydis_*)
}

# Installed, it would start a server for the whole machine.
prometheus() {
	# shellcheck source=/dev/null
	use_archive amd64 "$(. /etc/os-release && echo "$VERSION_CODENAME")"
	(cd "$work" && apt-cache "${apt_options[@]}" pkgnames prom | grep -Ex 'prometheus|promtool' |
		xargs apt-get "${apt_options[@]}" download)
	find "$work" -name '*.deb' -exec dpkg -x {} "$work" \; -delete
}

# Likewise. With them come the libraries that this machine lacks.
servers() {
	# shellcheck source=/dev/null
	use_archive amd64 "$(. /etc/os-release && echo "$VERSION_CODENAME")"
	local postgresql wanted package

	postgresql=$(apt-cache "${apt_options[@]}" pkgnames postgresql- | grep -Ex 'postgresql-[0-9]+')
	wanted=(nginx redis-tools "$postgresql" "${postgresql/-/-client-}")
	for package in $(apt-cache "${apt_options[@]}" depends --important "${wanted[@]}" |
		awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /^libllvm/ { print $2 }' | sort -u); do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			wanted+=("$package")
	done
	(cd "$work" && apt-get "${apt_options[@]}" download "${wanted[@]}")
	find "$work" -name '*.deb' -exec dpkg -x {} "$work" \; -delete
	ln -s redis-check-rdb "$work/usr/bin/redis-server"
	rm -rf "$work"/usr/share/{doc,locale,man} "$work"/usr/lib/postgresql/*/lib/bitcode
}

# Python with gunicorn and Flask, and any other packages, as that release has them. Their programs
# are pointed at their own C library, so that they run from here.
release() {
	local libraries=$cache/$name/usr/lib/x86_64-linux-gnu program

	use_archive amd64 "$1"
	apt-get "${apt_options[@]}" install --download-only --no-install-recommends gunicorn python3-flask python3-greenlet "${@:2}"
	find "$archives" -name '*.deb' -exec dpkg -x {} "$work" \; -delete
	[[ ! -d $work/lib ]] || { cp -a "$work/lib" "$work/usr" && rm -r "${work:?}/lib"; }
	find "$work" -type l -lname '/*' | while read -r link; do
		ln -srfn "$work$(readlink "$link")" "$link"
	done
	for program in "$work"/usr/bin/python3.[0-9][0-9] "$work"/usr/lib/jvm/java-??-*/bin/java; do
		[[ ! -f $program ]] || patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" \
			--force-rpath --add-rpath "$libraries" "$program"
	done
	rm -rf "$work"/usr/share/{doc,locale,man}
}

# make may run two of these at once, and they share apt's lists.
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9

for name in "$@"; do
	# What a cache from an earlier release lacks.
	case $name in
	x86-*) latest=virtio_blk.ko ;;
	arm64-sysroot) latest=usr/bin/python3 ;;
	*) latest=. ;;
	esac
	[[ -e $cache/$name/$latest ]] && continue
	echo "fetching $name"
	work=$cache/$name.partial
	rm -rf "$work" "${cache:?}/$name"
	mkdir -p "$work"
	case $name in
	x86-6.1) kernel amd64 bookworm 'linux-image-6\.1\.0-[0-9]+-cloud-amd64' ;;
	# 6.12.122 refuses bpf_perf_event_read_value in kprobe programs, which the tests want.
	x86-6.12) kernel amd64 bookworm 'linux-image-6\.12\.122\+deb12-cloud-amd64' \
		'linux-image-6\.12\.[0-9]+\+deb12-cloud-amd64' ;;
	x86-7) kernel amd64 trixie-backports 'linux-binary-7\.[0-9.]+\+deb13-cloud-amd64' ;;
	arm64-6.1) kernel arm64 bookworm 'linux-image-6\.1\.0-[0-9]+-arm64' ;;
	arm64-sysroot) sysroot ;;
	prometheus) prometheus ;;
	servers) servers ;;
	bookworm) release bookworm ;;
	trixie) release trixie openjdk-21-jre-headless ;;
	zydis) zydis ;;
	*) echo "fetch.sh: no such guest: $name" >&2 && exit 2 ;;
	esac
	mv "$work" "$cache/$name"
done

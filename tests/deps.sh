#!/usr/bin/env bash
# Usage: deps.sh [GOAL...]
# Installs the Debian packages that those make goals need, and are missing. With none: all of them.
set -euo pipefail

# Elsewhere packages have other names, so it only says what the build lacks.
list_missing() {
	local missing=() tool header

	for tool in cc clang bpftool objcopy javac; do
		PATH=$PATH:/usr/sbin command -v $tool >/dev/null || missing+=("the program $tool")
	done
	local -A libraries=([bpf/libbpf.h]=libbpf [gelf.h]=libelf [elfutils/libdwfl.h]=libdw
		[perfmon/pfmlib.h]='libpfm4 (static)' [libiberty/libiberty.h]=libiberty [json-c/json.h]='json-c (static)'
		[curses.h]='ncursesw (static)' [microhttpd.h]=libmicrohttpd)
	[[ $(uname -m) != x86_64 ]] || libraries[Zydis/Zydis.h]='Zydis 4'
	for header in "${!libraries[@]}"; do
		echo "#include <$header>" | cc -E - >/dev/null 2>&1 || missing+=("the library ${libraries[$header]}, with <$header>")
	done
	[[ -f ${ASM:-/usr/share/java/asm.jar} ]] || missing+=("the Java library ASM 9, at /usr/share/java/asm.jar or at the path in ASM")
	((${#missing[@]})) || { echo "All that the build needs is here. The tests need Debian." && exit 0; }
	echo "make deps installs only on Debian. Install these with your package manager, and then run make:"
	printf '  %s\n' "${missing[@]}" | sort
	exit 1
}

grep -qx 'ID=debian' "${OS_RELEASE:-/etc/os-release}" 2>/dev/null || list_missing

packages=(gcc libc6-dev clang bpftool libbpf-dev libelf-dev libdw-dev libpfm4-dev libiberty-dev
	libjson-c-dev libncurses-dev libmicrohttpd-dev default-jdk-headless libasm-java)
[[ $(uname -m) != x86_64 ]] || packages+=(libzydis-dev)

goals=" $* "
[[ $goals != " deps " ]] || goals=" test lint bench fuzz "
if [[ $goals =~ \ (test|lint|bench|fuzz|soak|newest-clang)\  ]]; then
	packages+=(jq libcmocka-dev g++ golang-go rustc tmux debuginfod libc6-dbg busybox-static cpio e2fsprogs
		xz-utils debian-archive-keyring qemu-system-x86 qemu-system-arm gcc-aarch64-linux-gnu
		g++-aarch64-linux-gnu libc6-dev-arm64-cross pkgconf valgrind zlib1g-dev chromium curl zsh man-db
		musl-tools sqlite3 python3 libpq5 libxml2 libxslt1.1 tzdata openssl gdb git lld gfortran ocaml-nox
		libjemalloc2 patchelf)
fi
[[ $goals != *" soak "* ]] || packages+=(nodejs ruby php-cli ffmpeg mariadb-server-core lua5.4 luajit
	guile-3.0 tcl sbcl gawk zstd vim graphviz strace)
[[ ! $goals =~ \ (static|test|soak|bench|newest-clang)\  ]] || packages+=(zlib1g-dev liblzma-dev libbz2-dev debian-archive-keyring)
[[ $goals != *" newest-clang "* ]] || packages+=("$(apt-cache pkgnames clang- | grep -Ex 'clang-[0-9]+' | sort -V | tail -1)")
[[ $goals != *" lint "* ]] || packages+=(clang-format clang-tidy shellcheck mypy)
[[ ! $goals =~ \ (lint|bench)\  ]] || packages+=(libpapi-dev)
[[ $goals != *" bench "* ]] || packages+=(libbpf-tools bpftrace time redis-tools uftrace linux-perf cargo
	librust-pulldown-cmark-dev librust-getopts-dev)
[[ ! $goals =~ \ (deb|test)\  ]] || packages+=(dpkg-dev)
[[ $goals != *" fuzz "* ]] || packages+=(libclang-rt-dev)

missing=()
for package in "${packages[@]}"; do
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
		missing+=("$package")
done
((${#missing[@]})) || exit 0

sudo=()
[[ $EUID == 0 ]] || sudo=(sudo)
echo "installing ${missing[*]}"
"${sudo[@]}" apt-get -qq update
"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
	"${missing[@]}" >/dev/null

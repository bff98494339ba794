# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.

set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
PATH=$PATH:/usr/sbin:/sbin

# The Debian packages that building and running Postern takes.
# shellcheck disable=SC2034 # used by the scripts that source this
POSTERN_PACKAGES=(
    gcc libc6-dev make cmake pkgconf bubblewrap
    libcurl4-openssl-dev libevent-dev libjansson-dev libmicrohttpd-dev libpcre2-dev
    libseccomp-dev libsqlite3-dev libssl-dev libyaml-dev
)

note() {
    printf '%s\n' "$*" >&2
}

die() {
    note "${0##*/}: $*"
    exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    note "$output"
    die "failed: $*"
}

# need_packages PACKAGE... installs those that are missing.
need_packages() {
    local missing=() as_root=() package
    if ! command -v dpkg-query >/dev/null; then
        note "This is not Debian; assuming that the equivalents of these are here: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    note "Installing ${missing[*]}"
    if ((EUID != 0)); then
        as_root=(sudo)
        sudo true || die "cannot use sudo. As root, run: apt-get install ${missing[*]}"
    fi
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get -qq update >&2 || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local folder=$1
    shift
    # CMake refuses a cache that was made before the checkout was moved or copied.
    if [[ -f $folder/CMakeCache.txt ]] &&
        ! [[ $(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$folder/CMakeCache.txt") -ef . ]]; then
        rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    fi
    quietly cmake -S . -B "$folder" "$@"
}

# build FOLDER [CMAKE_OPTION...]
build() {
    note "Building in $1/"
    configure "$@"
    quietly cmake --build "$1" --parallel "$(nproc)"
}

# Runs a command as the same user, in a network namespace that has only loopback.
offline() {
    local enter=(unshare --net) drop=()
    if ((EUID != 0)); then
        # Raising loopback takes a capability, which the command must not inherit.
        enter+=(--map-current-user --keep-caps)
        drop=(setpriv --inh-caps=-all --ambient-caps=-all)
    fi
    "${enter[@]}" sh -c 'ip link set lo up && exec "$@"' offline "${drop[@]}" "$@"
}

# shellcheck shell=bash
# Node and npm packages, for tests and benchmarks. Source common.sh first.

# need_node MAJOR puts a Node of at least that version on PATH: the machine's, or conda-forge's.
need_node() {
    local major=$1 version
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/postern/node-$major
    version=$(node -p 'parseInt(process.versions.node)' 2>/dev/null) || version=0
    if ((version >= major)) && command -v npm >/dev/null; then
        return
    fi
    if [[ ! -x $prefix/bin/node ]]; then
        command -v micromamba >/dev/null ||
            die "needs Node $major or later, with npm. Put one on PATH, or install micromamba," \
                "which is missing and with which this script would get Node from conda-forge."
        note "Installing Node $major in $prefix"
        quietly micromamba create -y -p "$prefix" --override-channels -c conda-forge "nodejs=$major"
    fi
    PATH=$prefix/bin:$PATH
}

# need_npm_packages FOLDER installs what its lock file names, unless that has been done.
need_npm_packages() {
    local lock=$1/package-lock.json installed=$1/node_modules/.installed-lock.json
    cmp -s "$lock" "$installed" && return
    note "Installing the npm packages of $lock"
    (cd "$1" && quietly npm ci --ignore-scripts --no-audit --no-fund)
    cp "$lock" "$installed"
}

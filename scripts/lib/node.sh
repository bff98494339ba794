# shellcheck shell=bash
# Node and npm packages, for tests and benchmarks. Source common.sh first.

source scripts/lib/tools.sh

# find_node MAJOR puts a Node of at least that version on PATH: the machine's, or conda-forge's.
# It returns 1 if there is neither.
find_node() {
    local major=$1 version
    version=$(node -p 'parseInt(process.versions.node)' 2>/dev/null) || version=0
    if ((version >= major)) && command -v npm >/dev/null; then
        return
    fi
    conda_tool "node-$major" "nodejs=$major" && PATH=$TOOLS/node-$major/bin:$PATH
}

# no_node MAJOR says why find_node failed.
no_node() {
    echo "needs Node $1 or later, with npm. Put one on PATH, or install micromamba," \
        "which is missing and with which this script would get Node from conda-forge."
}

need_node() {
    find_node "$1" || die "$(no_node "$1")"
}

# need_npm_packages FOLDER installs what its lock file names, unless that has been done.
need_npm_packages() {
    local lock=$1/package-lock.json installed=$1/node_modules/.installed-lock.json
    cmp -s "$lock" "$installed" && return
    note "Installing the npm packages of $lock"
    (cd "$1" && quietly npm ci --ignore-scripts --no-audit --no-fund)
    cp "$lock" "$installed"
}

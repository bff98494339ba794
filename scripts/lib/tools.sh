# shellcheck shell=bash
# Tools from conda-forge, kept apart from the system's. Source common.sh first.

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/postern

# conda_tool NAME PACKAGE... installs the packages in $TOOLS/NAME, unless that has been done.
# It returns 1 if that takes micromamba and there is none.
conda_tool() {
    local prefix=$TOOLS/$1
    shift
    mkdir -p "$TOOLS"
    # The lock keeps two checkouts apart; the mark tells a whole installation from a broken one.
    {
        flock 9
        [[ -f $prefix/.installed ]] && return
        command -v micromamba >/dev/null || return 1
        note "Installing $* in $prefix"
        quietly micromamba create -y -p "$prefix" --override-channels -c conda-forge "$@" 9>&-
        touch "$prefix/.installed"
    } 9>"$prefix.lock"
}

# Sets POSTERN_PYTHON to a Python that has the MCP SDK, if one can be had.
find_python() {
    if [[ -z ${POSTERN_PYTHON:-} ]] && conda_tool python-mcp-1.28.1 mcp=1.28.1; then
        export POSTERN_PYTHON=$TOOLS/python-mcp-1.28.1/bin/python
    fi
}

# Sourced by .ci/run. Installs the servers that the tests of copies and mirrors start for
# themselves, on loopback. What cannot be installed is reported, and its tests fail.

if ! ls /usr/lib/postgresql/*/bin/initdb /usr/sbin/pgbouncer >/dev/null 2>&1; then
    (
        export DEBIAN_FRONTEND=noninteractive
        as_root=$([ "$(id -u)" = 0 ] || echo "sudo -n")
        $as_root apt-get update -qq &&
            $as_root apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends \
                postgresql pgbouncer
    ) >/dev/null || echo "servers: PostgreSQL and PgBouncer could not be installed" >&2
fi

if [ ! -e "$TOOLS/virtuoso/installed" ]; then
    { rm -rf "$TOOLS/virtuoso" &&
        micromamba create -q -y -p "$TOOLS/virtuoso" -c conda-forge virtuoso-opensource=7.2.16 &&
        touch "$TOOLS/virtuoso/installed"; } >/dev/null ||
        echo "servers: Virtuoso could not be installed" >&2
fi
export VIRTUOSO_BIN="$TOOLS/virtuoso/bin"

if [ ! -e "$TOOLS/oxigraph/installed" ]; then
    { python -m venv --clear "$TOOLS/oxigraph" &&
        "$TOOLS/oxigraph/bin/python" -m pip install -qq "oxigraph>=0.5,<0.6" &&
        touch "$TOOLS/oxigraph/installed"; } ||
        echo "servers: Oxigraph's server could not be installed" >&2
fi
export OXIGRAPH_BIN="$TOOLS/oxigraph/bin"

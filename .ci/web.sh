# Sourced by .ci/run. Installs the browser and the SPARQL client that tests/web drives.
# What cannot be installed is reported, and the tests that need it fail.

if ! { command -v chromium && command -v chromedriver; } >/dev/null; then
    (
        export DEBIAN_FRONTEND=noninteractive
        as_root=$([ "$(id -u)" = 0 ] || echo "sudo -n")
        $as_root apt-get update -qq &&
            $as_root apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends \
                chromium chromium-driver fonts-dejavu-core
    ) >/dev/null || echo "web: Chromium could not be installed" >&2
fi

if [ ! -x "$TOOLS/node/node_modules/.bin/comunica-sparql" ]; then
    mkdir -p "$TOOLS/node"
    npm install --prefix "$TOOLS/node" --no-package-lock --no-audit --no-fund --ignore-scripts \
        --loglevel=error @comunica/query-sparql@4.5.0 >/dev/null ||
        echo "web: Comunica could not be installed" >&2
fi
export PATH="$TOOLS/node/node_modules/.bin:$PATH"

# OpenCode, which a test runs against a scripted model to read its database. Sourced by .ci/run.
if [ ! -x "$TOOLS/opencode/node_modules/.bin/opencode" ]; then
    mkdir -p "$TOOLS/opencode"
    npm install --silent --no-package-lock --prefix "$TOOLS/opencode" opencode-ai@1.19.5 ||
        echo "opencode.sh: OpenCode could not be installed" >&2
fi
export PATH="$TOOLS/opencode/node_modules/.bin:$PATH"

# The Codex CLI, which the tests of hooks run against a scripted model. Sourced by .ci/run.
if [ ! -x "$TOOLS/codex/node_modules/.bin/codex" ]; then
    mkdir -p "$TOOLS/codex"
    npm install --silent --no-package-lock --prefix "$TOOLS/codex" @openai/codex@0.177.3 ||
        echo "codex.sh: the Codex CLI could not be installed" >&2
fi
export PATH="$TOOLS/codex/node_modules/.bin:$PATH"

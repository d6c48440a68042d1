# The Codex CLI, which the tests of hooks run against a scripted model. Sourced by .ci/run.
if [ ! -x "$TOOLS/codex/node_modules/.bin/codex" ]; then
    mkdir -p "$TOOLS/codex"
    npm install --silent --no-package-lock --prefix "$TOOLS/codex" @openai/codex@0.177.3 ||
        echo "codex.sh: the Codex CLI could not be installed" >&2
fi
export PATH="$TOOLS/codex/node_modules/.bin:$PATH"

# PowerShell, in which the agents run a hook's command on Windows.
if [ ! -x "$TOOLS/powershell/bin/pwsh" ]; then
    micromamba create -q -y -p "$TOOLS/powershell" -c conda-forge powershell=7 >/dev/null ||
        echo "codex.sh: PowerShell could not be installed" >&2
fi
export PATH="$PATH:$TOOLS/powershell/bin" DOTNET_ROOT="$TOOLS/powershell/lib/dotnet"

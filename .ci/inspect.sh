# Inspect, whose own logs the tests read. It holds other packages back, so it gets an environment
# of its own. Sourced by .ci/run.
if [ ! -x "$TOOLS/inspect/on-path/inspect" ]; then
    { python -m venv --clear "$TOOLS/inspect" &&
        "$TOOLS/inspect/bin/python" -m pip install -qq --no-compile --disable-pip-version-check \
            inspect-ai==0.3.299 &&
        mkdir "$TOOLS/inspect/on-path" && ln -s ../bin/inspect "$TOOLS/inspect/on-path/"; } ||
        echo "inspect.sh: Inspect could not be installed" >&2
fi
export PATH="$PATH:$TOOLS/inspect/on-path"

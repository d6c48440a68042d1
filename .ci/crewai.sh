# Sourced by .ci/run. CrewAI pins an older MCP SDK, so it gets an environment of its own, in
# which tests/adapters/test_crewai_apart.py runs its tests. If it cannot be made, they fail.

crewai_env="$TOOLS/crewai"
# The install is editable, so it is out of date once the checkout moves or its needs change.
crewai_stamp="$PWD $(cksum <pyproject.toml)"
if [ "$(cat "$crewai_env/installed" 2>/dev/null)" != "$crewai_stamp" ] ||
    ! "$crewai_env/bin/python" -c "" 2>/dev/null; then
    rm -f "$crewai_env/installed"
    { { "$crewai_env/bin/python" -m pip --version >/dev/null 2>&1 ||
        python -m venv --clear "$crewai_env"; } &&
        "$crewai_env/bin/python" -m pip install -qq --no-compile --disable-pip-version-check \
            --editable "${PWD}[crewai]" pytest hypothesis &&
        echo "$crewai_stamp" >"$crewai_env/installed"; } ||
        echo "crewai.sh: CrewAI could not be installed" >&2
fi
if [ -e "$crewai_env/installed" ]; then
    export CREWAI_PYTHON="$crewai_env/bin/python"
fi
unset crewai_env crewai_stamp

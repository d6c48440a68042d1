# Sourced by .ci/run: what tests/mcp needs, installed once under $TOOLS.
# A part that cannot be installed is left out, and its tests fail with the reason.

# The reference servers get their own environment, since they may pin another MCP SDK.
mcp_servers="$TOOLS/mcp-servers"
if [ ! -e "$mcp_servers/installed" ]; then
    { python -m venv --clear "$mcp_servers" &&
        "$mcp_servers/bin/python" -m pip install -qq mcp-server-git mcp-server-time &&
        touch "$mcp_servers/installed"; } ||
        echo "mcp.sh: the reference MCP servers could not be installed" >&2
fi
if [ -e "$mcp_servers/installed" ]; then
    export MCP_SERVERS_BIN="$mcp_servers/bin"
fi

mcp_node="$TOOLS/node22"
if [ ! -x "$mcp_node/bin/node" ] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$mcp_node" -c conda-forge nodejs=22 >/dev/null ||
        echo "mcp.sh: Node 22 could not be installed" >&2
fi

mcp_suite="$TOOLS/mcp-conformance"
if [ -x "$mcp_node/bin/node" ] && [ ! -e "$mcp_suite/installed" ]; then
    { PATH="$mcp_node/bin:$PATH" npm install --silent --ignore-scripts --prefix "$mcp_suite" \
        @modelcontextprotocol/conformance@0.2.0-alpha.12 && touch "$mcp_suite/installed"; } ||
        echo "mcp.sh: the MCP conformance suite could not be installed" >&2
fi
if [ -e "$mcp_suite/installed" ]; then
    export MCP_CONFORMANCE="$mcp_suite/node_modules/.bin/conformance"
    export MCP_CONFORMANCE_NODE="$mcp_node/bin/node"
fi
unset mcp_servers mcp_node mcp_suite

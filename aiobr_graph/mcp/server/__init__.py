"""The ledger as an MCP server, and the upstream servers that its Skills call."""

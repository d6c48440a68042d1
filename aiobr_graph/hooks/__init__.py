"""Hooks for coding agents. One starts at every call, so only what most calls need loads at once."""

"""Secrets, personal values, and what may leave the ledger."""

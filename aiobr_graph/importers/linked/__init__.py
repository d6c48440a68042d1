"""Importing linked data, and restoring an export."""

"""Lessons about errors that recur, with what mended them."""

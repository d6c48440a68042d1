"""The compress rule: for each effect, the procedure that leads to it."""

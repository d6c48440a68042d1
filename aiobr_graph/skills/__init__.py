"""Stored Skills: reading them, approval, and SKILL.md."""

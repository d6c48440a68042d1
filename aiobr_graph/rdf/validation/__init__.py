"""SHACL, and the checks that SHACL cannot make."""

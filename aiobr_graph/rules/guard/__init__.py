"""The guard rule: conditions, known before a call, under which it goes badly."""

"""Learns what to do next and how runs end. It knows no domain and no tool's name."""

"""The branches not taken: Survey, Projections, and lessons about choices."""

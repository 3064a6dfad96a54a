"""Gates: whether a run is good enough, not good enough, or open."""

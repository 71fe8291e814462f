"""The parts that the built-in generators are assembled from."""

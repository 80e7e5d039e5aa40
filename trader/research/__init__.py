"""Training, walk-forward evaluation and search."""

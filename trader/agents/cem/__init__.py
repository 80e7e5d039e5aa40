"""The `cem` preset: the cross-entropy method over k-means states, after Part 26 of the same series as `article`."""

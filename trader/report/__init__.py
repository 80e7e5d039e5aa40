"""Pages and charts drawn from a journal."""

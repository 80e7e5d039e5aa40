"""What decides: states, learners and model files."""

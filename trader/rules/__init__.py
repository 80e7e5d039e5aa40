"""Trading arithmetic, shared by the broker, the guard and the learner."""

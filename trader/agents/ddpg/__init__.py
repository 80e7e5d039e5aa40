"""The default trading agent: DDPG that sizes its trades by evidence."""

"""A reinforcement-learning trading daemon for MetaTrader 5."""

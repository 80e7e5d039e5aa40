"""A simulated MetaTrader 5 terminal, and a stand-in for the package that talks to it."""

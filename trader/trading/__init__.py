"""The engine, its risk guard and its journal."""

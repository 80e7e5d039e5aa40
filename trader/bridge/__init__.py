"""The process beside the terminal. Imports nothing else from `trader`."""

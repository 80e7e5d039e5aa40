"""Failures that the user can mend."""


class InputError(Exception):
    """Bad input or settings. The message names the cause and the remedy; the command line exits with 2."""

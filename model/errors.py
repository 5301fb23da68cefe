"""The error that every part of qmac raises for input that it cannot use."""


class InputError(ValueError):
    """Bad input. The message names the cause and is fit to show to a user."""

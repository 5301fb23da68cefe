"""The operators, one family to a file."""

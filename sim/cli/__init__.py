"""The command line: flags, text files and tables."""

"""Model files, each read into the same graph."""

"""Running it all: tools, engines, verification, teaching and the command line."""

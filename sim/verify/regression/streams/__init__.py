"""qmac's four stream tops, as targets of the regression."""

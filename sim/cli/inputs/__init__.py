"""Reading what users type and save."""

"""Jobs that are steered onto what breaks hardware."""

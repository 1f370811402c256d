"""A statistical validation that passes or fails by itself. Run it with `make verify`."""

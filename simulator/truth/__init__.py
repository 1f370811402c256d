"""What a scenario's experiment converges to, worked out without simulating."""

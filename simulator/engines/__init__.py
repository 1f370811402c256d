"""Two ways to simulate the same rows: Mesa agents and a compiled kernel."""

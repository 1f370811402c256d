"""From counts and sums, observed or expected, to effects."""

"""Scenario files, and the frozen form they resolve to."""

"""Simulate, solve and explain LLM evaluations in which users adapt to the model."""

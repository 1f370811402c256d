"""The sentences, tables and charts of effects, which `run`, `exact` and `estimate` share."""

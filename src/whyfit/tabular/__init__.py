"""The main job: from a table to a model and its diagnosis."""

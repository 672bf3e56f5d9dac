"""Scores, trials and the verdict, for any predictor. Nothing here knows a job or a learner."""

"""Fitted preparation: from typed columns to the arrays that learners take."""

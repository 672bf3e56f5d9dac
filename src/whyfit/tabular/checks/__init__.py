"""The checks that fit models of their own, and so need the table's learners."""

"""The basket job: which items go together, and which of those rules are real."""

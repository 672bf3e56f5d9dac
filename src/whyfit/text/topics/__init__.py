"""The topics of a corpus: how many there are, their words, and each document's shares."""

"""The n-gram job: a language model of a corpus, with its diagnosis."""

"""Word vectors: training, queries, tests and the word2vec text format."""

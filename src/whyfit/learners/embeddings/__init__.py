"""Word vectors from arrays of word numbers: word2vec, with or without subwords, and GloVe."""

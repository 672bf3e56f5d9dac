"""Chains of states: forward-backward and Viterbi over plain scores, and hidden Markov models on top of them."""

"""Topics of documents whose words are numbers: LDA by collapsed Gibbs sampling, LSA, and their coherence."""

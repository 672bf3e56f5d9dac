"""Classifiers by Bayes' rule from a simple model of each class: naive Bayes, and linear discriminants."""

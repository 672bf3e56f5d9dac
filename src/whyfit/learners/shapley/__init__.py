"""SHAP values: how much of a prediction is owed to each column, or to each group of columns, called a player."""

"""Deep trees and their ensembles: a file per stage, from ranked columns to the scikit-learn estimators."""

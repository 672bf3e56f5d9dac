"""One histogram tree, a file per stage: binning, packing, histogram, splitting, partition, predictor."""

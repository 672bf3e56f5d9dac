"""N-gram language models, on numbered words: counting, smoothing, and one back-off form for all smoothings."""

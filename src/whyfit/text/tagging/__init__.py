"""Parts of speech and entities: reading, training, diagnosis, raw text and redaction."""

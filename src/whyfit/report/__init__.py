"""What a diagnosis is, and how it looks as terminal text, HTML and plots."""

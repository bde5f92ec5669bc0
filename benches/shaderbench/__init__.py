"""The corpus, drivers and measures behind the commands in benches/."""

"""Feature files: extraction, storage and alignment."""

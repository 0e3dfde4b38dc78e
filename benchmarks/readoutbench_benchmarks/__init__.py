"""The built-in tasks and their datasets."""

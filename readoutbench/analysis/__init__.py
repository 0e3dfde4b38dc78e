"""Finished results: finding, checking, naming, grouping and ranking them. Nothing here makes a score."""

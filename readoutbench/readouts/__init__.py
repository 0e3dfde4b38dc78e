"""Readouts: small models fitted on frozen features."""

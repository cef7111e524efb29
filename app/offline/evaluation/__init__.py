"""Protocols, error rates and reports."""

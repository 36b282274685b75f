"""Scores, errors and significance."""

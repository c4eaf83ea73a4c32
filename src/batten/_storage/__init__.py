"""Fits as plain arrays and JSON: for files, and for pickles."""

"""The numbers that people take from a curve, found for all its series at once."""

"""Checks a set-up, and gives the fix for each failure."""

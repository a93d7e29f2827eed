"""Turns what weir declares into its reference pages, manual page and completion."""

"""Results in words, in files and on a page."""

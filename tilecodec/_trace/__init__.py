"""Finds logs, decodes them into tables, and cuts those into parts of whole tasks."""

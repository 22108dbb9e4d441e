"""Bytes from files, pipes and archives, whatever their compression and encoding."""

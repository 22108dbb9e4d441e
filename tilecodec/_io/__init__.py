"""Bytes in and files out, whatever their compression, container and encoding."""

"""Pairs launches with the files beside their log, gives their operands, and keeps the ledger."""

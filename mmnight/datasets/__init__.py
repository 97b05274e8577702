"""Readers, the record type that they all give, and what turns records into batches."""

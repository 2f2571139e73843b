"""Reads SQL statements for the lineage that the listener leaves out, and masks their literals."""

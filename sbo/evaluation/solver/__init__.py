"""The driver of an external program. Nothing is imported here, since each attempt's supervisor pays for it."""

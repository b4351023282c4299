"""Runs designs and keeps their results."""

"""The `sbo` command."""

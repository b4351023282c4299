"""What every layer shares: variables, descriptions, runs and files."""

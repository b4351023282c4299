"""Work on a study.toml or on tables, as the commands and their Python forms do it."""

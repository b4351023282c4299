"""Design problems on third-party simulators, which `problems/requirements.txt` lists. Each is imported when used."""

"""Designs as built: models over their scatter, their yield, and the back-off from each limit that keeps a given one."""

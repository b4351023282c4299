"""What decides a problem's results, so that a store can tell when they are stale."""

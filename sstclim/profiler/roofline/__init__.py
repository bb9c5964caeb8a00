"""A job's work, set against the machine's ceilings."""

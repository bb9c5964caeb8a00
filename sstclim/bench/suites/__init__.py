"""A suite is a module with `GRID`, its default size, and `run(setup)`, which gives a record."""

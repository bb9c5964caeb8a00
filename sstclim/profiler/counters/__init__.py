"""Hardware counters: driving a profiler, reading its files, and what the counts mean."""

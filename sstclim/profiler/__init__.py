"""Where the time goes, and how near the hardware's limits a run is."""

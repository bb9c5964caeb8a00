"""`sstclim bench`: whole processes timed side by side, once their results agree."""

"""The search for the sizes with which a job runs fastest here."""

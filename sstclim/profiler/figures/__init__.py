"""What is worked out from the measured tasks: stages, sums, rates and a verdict."""

"""What runs a study: jobs, tuning, workers, the store, users' classes and the output folder."""

"""What a job will do: its scans, and what is left to finish it."""

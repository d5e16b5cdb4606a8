"""Plans what a job will do: its scans, and the Finish that makes its table from them."""

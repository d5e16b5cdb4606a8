"""Holds the ledger of a job's files, and what its Finish is given."""

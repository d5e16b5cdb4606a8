"""The settings of each job kind."""

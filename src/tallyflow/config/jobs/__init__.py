"""This package defines the settings of each job kind."""

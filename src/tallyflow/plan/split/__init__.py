"""Splits a query into what is done for each file of a dataset, and what is left for the Finish."""

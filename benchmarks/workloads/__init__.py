"""A workload is a function that writes its files and returns their answer. generate.py lists them."""

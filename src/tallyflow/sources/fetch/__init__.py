"""Mirrors files from web servers and S3 into a dataset's folder."""

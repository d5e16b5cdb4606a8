"""This package has the models of the YAML config, its loader and its generated reference."""

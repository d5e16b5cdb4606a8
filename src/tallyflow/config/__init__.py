"""The YAML config: its models, its loader and its generated reference."""

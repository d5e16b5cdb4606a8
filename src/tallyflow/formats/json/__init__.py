"""Files of JSON records."""

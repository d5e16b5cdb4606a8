"""This package reads fixed-width text, by the rules of CSV."""

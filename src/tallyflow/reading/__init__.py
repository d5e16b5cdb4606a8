"""The one reader: file -> source -> blocks -> (sieve) -> format -> selection -> collector."""

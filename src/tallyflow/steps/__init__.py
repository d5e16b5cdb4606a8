"""One module for each rule; `runner` is what the rules call."""

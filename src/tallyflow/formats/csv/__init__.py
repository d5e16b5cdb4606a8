"""CSV as people save it. Every row is checked: its quoting, its width and its encoding."""

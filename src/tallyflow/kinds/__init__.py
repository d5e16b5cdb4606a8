"""Job kinds. Each is a package: its settings, its `partial` (the scan's side) and its `merge`.

Settings are loaded by every step, so they import the other two only when asked.
"""

"""The entry point of every rule: `step.py STEP NAME ...` runs tallyflow.steps.STEP."""

from tallyflow.steps.client import main

if __name__ == "__main__":
    main()

"""Has one plain function for each stage, which both the API and the workflow call."""

"""One plain function for each stage. The API and the workflow call the same ones."""

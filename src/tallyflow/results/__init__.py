"""From partials to the files in results/."""

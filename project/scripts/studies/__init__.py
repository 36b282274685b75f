"""One file for each study: its steps, and its tables in the docs."""

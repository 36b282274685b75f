"""From files to Records, to Docs, to batches of examples."""

"""The spaCy components, and how any pipeline is loaded."""

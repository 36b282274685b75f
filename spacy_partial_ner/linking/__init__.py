"""Build a linker from name lists and annotated mentions."""

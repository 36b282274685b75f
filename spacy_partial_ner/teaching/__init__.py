"""Teachers label raw text, and a student learns from them (Tang et al. 2017)."""

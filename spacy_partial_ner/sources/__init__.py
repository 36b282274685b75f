"""Sources of spans: pipelines, lists, patterns, Hugging Face models and files of predictions."""

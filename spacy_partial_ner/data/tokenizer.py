from ..pipeline.tokenizer import create_tokenizer, has_segmenter, training_tokenizer

__all__ = ["create_tokenizer", "has_segmenter", "training_tokenizer"]

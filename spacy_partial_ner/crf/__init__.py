"""The linear-chain CRF: tags, the dynamic programs and decoding. It knows nothing of spaCy."""

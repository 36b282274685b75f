"""The networks in torch, their features, and where they meet thinc."""

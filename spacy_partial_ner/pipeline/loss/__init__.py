"""From what a document says about its tokens to the biases of the loss."""

"""The networks, in torch to train and in numpy to predict; their features; their thinc layers."""

"""Find wrong labels, and choose what to label next."""

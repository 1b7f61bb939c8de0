"""The networks: an encoder gives a vector for each token, a head turns them into logits."""

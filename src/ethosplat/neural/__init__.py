"""Neural signals on the video's clock, and how well the body explains them."""

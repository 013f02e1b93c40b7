"""The processes that train and answer, and the light clients that start them."""

"""The default network: kernel ridge regression on a text's complex and its sentence vector."""

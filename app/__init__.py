"""What people touch: it parses, draws and asks, and computes nothing."""

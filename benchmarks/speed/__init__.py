"""regraft beside a stock PyTorch Geometric model behind FastAPI."""

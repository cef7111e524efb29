"""The table of methods, and the model files behind them."""

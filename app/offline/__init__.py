"""Code that serving never imports."""

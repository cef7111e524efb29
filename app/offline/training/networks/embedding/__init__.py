"""Distillation of the `lark-plus` network from a deep teacher."""

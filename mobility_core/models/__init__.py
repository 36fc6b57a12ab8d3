"""The models. `base` says what a model does, `catalog` lists them all, and `store` fits, saves and loads them."""

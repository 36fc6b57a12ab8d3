"""The models. `base` says what a model does, `catalog` lists the package's, and `store` fits, saves and loads them."""

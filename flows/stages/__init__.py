"""The stages of `dvc.yaml`, a module each. A stage reads, calls the library and writes."""

"""The commands of `mobility`. Each is a function: Typer makes its options and help from the signature and docstring."""

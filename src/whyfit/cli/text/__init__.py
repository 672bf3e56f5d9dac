"""The `whyfit text` commands. Each module here adds its own with `register`."""

import pkgutil
from importlib import import_module

import typer

commands = typer.Typer(
    help="Tagging, topics, word vectors, n-gram models and other tools for text.", no_args_is_help=True
)
for module in pkgutil.iter_modules(__path__, f"{__name__}."):
    if register := getattr(import_module(module.name), "register", None):
        register(commands)

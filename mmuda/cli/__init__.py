"""The `mmuda` command."""

from mmuda.cli.main import main

__all__ = ["main"]

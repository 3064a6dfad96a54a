"""An example agent with a scripted model, for `spanscore demo`."""

from pathlib import Path

PACK = Path(__file__).with_name("pack.yaml")

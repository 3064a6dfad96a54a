"""Writes YAML as people do: lists indented, and prompts as blocks."""

import yaml


class AsTyped(str):
    """A value that is written with no quotes, as `1.10` was typed."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    def represent_as_typed(self, text: AsTyped) -> yaml.ScalarNode:
        tag = self.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        return self.represent_scalar(tag, str(text))


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(AsTyped, _Dumper.represent_as_typed)


def as_yaml(data: object, width: int = 100) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width)

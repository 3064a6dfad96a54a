import typer

app = typer.Typer(name="project", no_args_is_help=True, rich_markup_mode=None)

"""Reports: built once as blocks, and shown in a terminal, as Markdown or as a page."""

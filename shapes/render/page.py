"""A whole HTML page round a fragment."""

from html import escape


def page(title: str, kind: str, body: str) -> str:
    """`kind` is the class by which the fragment's style knows that the page is its own."""
    return (
        f'<!doctype html>\n<html lang="en" class="{kind}">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n{body}\n</html>\n"
    )

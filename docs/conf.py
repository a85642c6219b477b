"""Builds these pages as a site. They stay plain Markdown: what only Sphinx needs is added here."""

import re
from pathlib import Path

from neurode import __version__

project, release = "neurode", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3

default_role = "literal"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # quantities are typed as Any, which would say nothing
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", f"neurode {release}"
html_show_copyright = html_show_sourcelink = False
html_theme_options = {
    "light_css_variables": {f"color-brand-{use}": "#0072b2" for use in ("primary", "content", "visited")},
    "dark_css_variables": {f"color-brand-{use}": "#56b4e9" for use in ("primary", "content", "visited")},
}


def navigation(index):
    """A part of the sidebar for each section of the index, with the pages that it links to."""
    for heading, text in re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", index, re.DOTALL | re.MULTILINE):
        if pages := "\n".join(re.findall(r"\]\(([\w/-]+)\.(?:md|rst)\)", text)):
            yield f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{pages}\n```\n"


def unlinked_folder(link):
    """A site offers a file of the repository for download, but has no way to show a folder."""
    return link["text"] if (Path(__file__).parent / link["target"]).is_dir() else link[0]


def adapt(app, page, source):
    source[0] = re.sub(r"\[(?P<text>[^]]+)\]\((?P<target>\.\./[^)]+)\)", unlinked_folder, source[0])
    if page == "index":
        source[0] += "".join(navigation(source[0]))


def setup(app):
    app.connect("source-read", adapt)

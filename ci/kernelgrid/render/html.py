"""index.html: one file that works offline."""

from __future__ import annotations

import jinja2

from kernelgrid.matrix import Matrix, rerun, sdk_versions


def render(matrix: Matrix) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kernelgrid.render", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html")
    return page.render(matrix=matrix, rerun=rerun, sdk_versions=sdk_versions)

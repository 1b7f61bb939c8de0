"""Reports as single HTML files that load nothing."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(page: str, **values: Any) -> bytes:
    pages = Environment(
        loader=PackageLoader("tidegate_training.reports", "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["image"] = _image
    return pages.get_template(page).render(values).encode("utf-8", "replace")


def _image(figure: Figure) -> str:
    """Text stays text, so the browser draws labels in scripts that matplotlib has no font for."""
    import matplotlib

    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()

"""The bridge as one file, for a Python that does not have trader."""

import io
import zipfile
from pathlib import Path

_PACKAGE = "trader_bridge"


def single_file() -> bytes:
    """A zip archive that Python runs: `python trader-bridge.pyz --help`."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", f"from {_PACKAGE}.main import main\n\nmain()\n")
        for source in sorted(Path(__file__).parent.glob("*.py")):
            archive.writestr(f"{_PACKAGE}/{source.name}", source.read_bytes())
    return content.getvalue()

"""Writes the image's authorities and the extra ones to one file. If one is damaged, the pod does not start."""

import os
import ssl
import sys
from pathlib import Path

extra = {"pem": os.environb[b"EXTRA_CAS"]}
extra |= {path.name: path.read_bytes() for path in Path("/etc/extra-cas").glob("configMap")}
texts = {name: content.decode("utf-8-sig", "replace") for name, content in extra.items() if content}
target = Path(sys.argv[1])
for name, text in texts.items():
    target.write_text(text)
    try:
        ssl.create_default_context(cafile=target)
    except ssl.SSLError as error:
        raise SystemExit(f"extraCAs.{name} does not hold whole certificates in PEM form: {error.reason}") from None
target.write_text("\n".join([Path(ssl.get_default_verify_paths().cafile).read_text(), *texts.values()]))

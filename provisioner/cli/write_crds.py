"""What `make crd` runs."""

from provisioner import assets
from provisioner.api import crd

if __name__ == "__main__":
    for name, text in crd.files().items():
        (assets.CRD.parent / name).write_text(text)

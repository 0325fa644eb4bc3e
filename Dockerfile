# One image for the controller and the driver. `make image` builds it; see docs/releases.md.
ARG BASE=docker.io/library/python:3.11-slim-trixie

# The optional secret `ca` holds the authorities that downloads trust, as behind a proxy. It stays out of the image.
FROM ${BASE} AS tools
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/tools && python -m venv --without-pip /opt/venv
WORKDIR /source

# A stage of its own, so that a new version number does not install the libraries anew.
# py-rattler only downloads Helm, kustomize and cosign, so the image does without it.
FROM tools AS requirements
COPY pyproject.toml .
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    | grep -v '^py-rattler' > requirements.txt

FROM tools AS libraries
COPY constraints.txt .
COPY --from=requirements /source/requirements.txt .
COPY provisioner/binaries.py provisioner/
COPY provisioner/api/errors.py provisioner/api/
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    /opt/tools/bin/pip --python /opt/venv/bin/python install --constraint constraints.txt --requirement requirements.txt \
    && /opt/tools/bin/pip install --constraint constraints.txt py-rattler \
    && programs="$(XDG_CACHE_HOME=/downloads /opt/tools/bin/python -c \
        'from provisioner.binaries import cosign, helm, kustomize; print(helm(), kustomize(), cosign())')" \
    && install -m 755 $programs /usr/local/bin/ \
    && rm -r /downloads

FROM tools AS project
COPY . .
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    /opt/tools/bin/pip --python /opt/venv/bin/python install --no-deps --root /project --no-warn-script-location .

FROM ${BASE}
# The base has no .pyc files, and on a read-only root file system Python would compile on every start.
# ssh refuses to run for a user without a name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git gpg openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x '/(test|tests|site-packages)/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
    && groupadd --gid 65532 nonroot \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home --no-log-init nonroot
COPY --from=libraries /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/cosign /usr/local/bin/
COPY --from=libraries /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["provisioner"]
COPY --from=project /project/opt/venv /opt/venv

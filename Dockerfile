# One image for the controller and the driver, with Helm.
ARG BASE=python:3.11-slim-trixie

FROM ${BASE} AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt .
# py-rattler only downloads Helm, so the image does without it.
RUN helm="$(/opt/venv/bin/python -I -c 'from provisioner import binaries; print(binaries.helm())')" \
    && install -m 755 "$helm" /usr/local/bin/helm \
    && /opt/venv/bin/pip uninstall --yes py-rattler pip

FROM ${BASE}
# The base has no .pyc files, and on a read-only root file system Python would compile on every start.
# ssh refuses to run for a user without a name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x '/(test|tests|site-packages)/' /usr/local/lib \
    && groupadd --gid 65532 nonroot \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home --no-log-init nonroot
COPY --from=build /usr/local/bin/helm /usr/local/bin/helm
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["provisioner"]

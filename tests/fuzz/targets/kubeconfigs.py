"""A kubeconfig, and what an exec plugin prints. Nothing is run, and no file that they name is read."""

import json
import logging
import tempfile
from contextlib import suppress
from pathlib import Path

from provisioner.access import exec_plugin, login
from provisioner.access.errors import AccessError
from provisioner.access.kubeconfig import Kubeconfig

_VERSION = "client.authentication.k8s.io/v1"
_CONTEXT = b"current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\n"
_STATUS = {"token": "a", "expirationTimestamp": "2030-01-31T12:00:00Z"}
SEEDS = [
    _CONTEXT + b"clusters:\n- name: a\n  cluster: {server: 'https://u:p@a.example:6443/b', certificate-authority: ca}\n"
    b"users:\n- name: a\n  user: &u\n    token: b\n    as: c\n    as-groups: [d]\n    as-user-extra: {e/f: [g]}\n",
    _CONTEXT + b"clusters: [{name: a, cluster: {server: '[::1]:1', certificate-authority-data: YQ==}}]\n"
    b"users: [{name: a, user: {exec: {command: ./a, apiVersion: %sbeta1, env: [{name: b}]}}}]\n" % _VERSION.encode(),
    json.dumps({"apiVersion": _VERSION, "kind": "ExecCredential", "status": _STATUS}).encode(),
    b"apiVersion: %s\nstatus: {clientCertificateData: a, clientKeyData: b}" % _VERSION.encode(),
]
WORDS = [
    b"null",
    b"[]",
    b"{}",
    b"<<: *u",
    b"!!int ",
    b"!!set ",
    b"12:30",
    b"\\ud800",
    b"\\0",
    b"tls-server-name: ",
    b"1: ",
]


def check(data):
    with suppress(AccessError):
        assert exec_plugin._credential(data, _VERSION).authorization.isprintable()
    logging.disable(logging.WARNING)
    try:
        with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(AccessError):
            file.write(data)
            selection = Kubeconfig([Path(file.name)]).select()
            assert all(value.isprintable() for _, value in login.impersonation(selection.user))
            assert login.address_of(selection.cluster.server).scheme in ("http", "https")
    finally:
        logging.disable(logging.NOTSET)

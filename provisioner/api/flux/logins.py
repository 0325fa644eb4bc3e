"""A source's Secrets. Flux reads them beside the source, and we in the system namespace and partly by other keys."""

import base64
from dataclasses import dataclass, field

from provisioner.api.flux.fields import Fields
from provisioner.api.flux.given import Given, Place, login_name, shortened
from provisioner.api.names import Object

_RENAMED = {
    "identity": "ssh-privatekey",
    "known_hosts": "ssh-knownhosts",
    "caFile": "ca.crt",
    "certFile": "tls.crt",
    "keyFile": "tls.key",
}
_SSH_KEYS = {"ssh-privatekey", "ssh-knownhosts"}
_HTTP_KEYS = {"username", "password", "bearerToken", "ca.crt", "tls.crt", "tls.key"}


@dataclass
class Logins:
    given: Given
    copies: list[Object] = field(default_factory=list)  # Of the Secrets that were given.

    def auth(self, spec: Fields, namespace: str, url: str) -> Object:
        names = {key: spec.at(key).get("name", "") for key in ("secretRef", "certSecretRef")}
        places = {key: Place(namespace, name) for key, name in names.items() if name}
        if not places:
            return {}
        name = self.given.secret_name(Place(namespace, shortened(login_name(spec.body), 253)))
        is_ssh, data = url.startswith("ssh://"), dict[str, bytes]()
        contents = {key: self.given.data("Secret", place) for key, place in places.items()}
        for key, content in contents.items():
            ours = {_RENAMED.get(old, old): value for old, value in (content or {}).items()}
            known = _SSH_KEYS if is_ssh else _HTTP_KEYS
            data |= {new: value for new, value in ours.items() if new in known}
            lost = sorted(ours.keys() - known - {"identity.pub"})
            if content is None or lost:
                problem = f"has keys that are not carried over ({', '.join(lost)})" if lost else "must be copied"
                spec.note(
                    key,
                    f"names the Secret {places[key]}, which {problem}; the Secret {self._place(name)} needs "
                    + _needs(url, is_tls=key == "certSecretRef"),
                )
        if data and None not in contents.values():
            self._copy(name, data)
        return {"secret": {"name": name}}

    def keys(self, verify: Fields, namespace: str, ending: str = "") -> Object:
        """The Secret of public keys. Flux reads only its entries with that ending, and we refuse what is no key."""
        place = Place(namespace, verify.at("secretRef").required("name"))
        name = self.given.secret_name(place)
        entries = self.given.data("Secret", place) or {}
        if data := {key: value for key, value in entries.items() if key.endswith(ending)}:
            self._copy(name, data)
        else:
            verify.note(
                "secretRef", f"names the Secret {place}, whose public keys must be copied to {self._place(name)}"
            )
        return {"secret": {"name": name}}

    def _place(self, name: str) -> Place:
        return Place(self.given.system_namespace, name)

    def _copy(self, name: str, data: dict[str, bytes]) -> None:
        encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
        metadata = {"name": name, "namespace": self.given.system_namespace}
        self.copies.append({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encoded})


def _needs(url: str, *, is_tls: bool) -> str:
    if url.startswith("ssh://"):
        return "identity as ssh-privatekey, without a passphrase, and known_hosts as ssh-knownhosts"
    certificates = "ca.crt, tls.crt and tls.key in place of caFile, certFile and keyFile"
    if is_tls:
        return f"its certificates too, as {certificates}"
    if url.startswith("oci://"):
        return "the registry's login as username and password, and not as .dockerconfigjson"
    return f"its login under the same keys, and {certificates}"

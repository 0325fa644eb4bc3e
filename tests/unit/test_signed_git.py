"""source.verify.git, with the real git, gpg and ssh-keygen."""

import time
from types import SimpleNamespace

import pytest

from tests.support import git, registry, signing
from tests.support.signing import verified

FILES = registry.chart()


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    with signing.gpg_home() as home:
        yield SimpleNamespace(
            openpgp=[signing.OpenPgp(home, name) for name in ("Ada", "Eve")],
            ssh=[signing.Ssh(folder, name) for name in ("ada", "eve")],
            home=home,
        )


@pytest.fixture(params=["openpgp", "ssh"])
def pair(request, people):
    """One who is trusted, and a stranger."""
    return getattr(people, request.param)


@pytest.fixture
def site(tmp_path):
    repository, fetching = git.Repository(tmp_path / "app"), signing.Verifying(tmp_path / "cache")
    with git.GitWeb(tmp_path) as server:
        url = server.publish(repository)

        def source(keys, **ref):
            return verified(
                git.source(url, **ref), git=fetching.secret(keys if isinstance(keys, dict) else {"ada": keys})
            )

        yield SimpleNamespace(repository=repository, fetching=fetching, source=source, server=server, url=url)


def rewrite(repository, kind, name, old, new):
    content = repository.git("cat-file", kind, name) + "\n"
    assert old in content
    return repository.git("hash-object", "-w", "-t", kind, "--stdin", stdin=content.replace(old, new))


def test_a_signed_commit_passes_under_every_kind_of_ref(site, pair):
    commit = signing.commit(site.repository, pair[0], FILES)
    site.repository.git("tag", "light")
    site.repository.git("tag", "--message=plain", "annotated")
    for ref in ({}, {"commit": commit}, {"commit": commit[:8]}, {"tag": "light"}, {"tag": "annotated"}):
        source = site.source(pair[0].public(), **ref)
        signer = site.fetching.signer(source)
        assert f"{pair[0].fingerprint} in ada" in signer and "ada@" in signer
        assert site.fetching.succeeds(source)


def test_unsigned_altered_and_wrongly_signed_commits_are_refused(site, pair):
    repository, source = site.repository, site.source(pair[0].public())
    good = signing.commit(repository, pair[0], FILES)
    unsigned = repository.commit({"more": "1"})
    refusal = site.fetching.attempt(source)
    assert str(refusal).startswith(f"source.verify.git: the commit {unsigned[:12]} is not signed")
    assert refusal.revision == unsigned
    trees = repository.git("rev-parse", f"{good}^{{tree}}", f"{unsigned}^{{tree}}").split()
    repository.git("reset", "--hard", rewrite(repository, "commit", good, *trees))
    assert "changed after it was signed" in site.fetching.error(source)
    signing.commit(repository, pair[1])
    assert f'{pair[1].fingerprint[-16:]}, which is not in the Secret "secret-0"' in site.fetching.error(source)


def test_a_signed_tag_vouches_only_for_its_own_name_and_commit(site, pair):
    repository, keys = site.repository, pair[0].public()
    first = repository.commit(FILES)
    signing.tag(repository, pair[0], "v1")
    assert pair[0].fingerprint in site.fetching.signer(site.source(keys, tag="v1"))
    assert "is not signed" in site.fetching.error(site.source(keys))
    repository.git("update-ref", "refs/tags/v2", "refs/tags/v1")
    assert 'the tag v2 was signed as "v1"' in site.fetching.error(site.source(keys, tag="v2"))
    repository.git("update-ref", "refs/tags/v1", rewrite(repository, "tag", "v1", first, repository.commit({"a": "1"})))
    assert "the tag v1 has a signature that does not match" in site.fetching.error(site.source(keys, tag="v1"))


def test_a_tag_that_is_signed_anew_is_fetched_anew(site, pair):
    site.repository.commit(FILES)
    site.repository.git("tag", "v1")
    look = site.fetching.follow(site.source(pair[0].public(), tag="v1"))
    assert "is not signed, and neither is the tag v1" in str(look().error)
    signing.tag(site.repository, pair[1], "v1")
    assert "not in the Secret" in str(look().error)
    signing.tag(site.repository, pair[0], "v1")
    assert pair[0].fingerprint in look().snapshot.signer


def test_a_repository_with_sha256(site, pair, tmp_path):
    repository = git.Repository(tmp_path / "new", "--object-format=sha256")
    signing.commit(repository, pair[0], FILES)
    signing.tag(repository, pair[0], "v1")
    secret = site.fetching.secret({"key": pair[0].public()})
    for ref in ({}, {"tag": "v1"}):
        assert site.fetching.signer(verified(git.source(site.server.publish(repository), **ref), git=secret))


def test_a_signature_of_a_kind_that_the_secret_lacks(site, people):
    signing.commit(site.repository, people.ssh[0], FILES)
    assert "has no SSH key" in site.fetching.error(site.source(people.openpgp[0].public()))
    commit = signing.commit(site.repository, people.openpgp[0])
    assert "has no OpenPGP key" in site.fetching.error(site.source(people.ssh[0].public()))
    site.repository.git(
        "reset", "--hard", rewrite(site.repository, "commit", commit, "PGP SIGNATURE", "SIGNED MESSAGE")
    )
    assert "X.509" in site.fetching.error(site.source(people.openpgp[0].public()))


def test_keys_as_people_save_them(site, people, pair):
    signing.commit(site.repository, pair[0], FILES)
    key, other = pair[0].public(), pair[1].public()
    forms = [
        b"\xef\xbb\xbf" + key.replace(b"\n", b"\r\n").rstrip(),
        key.decode().encode("utf-16"),
        b"# The team\n\n" + other + key,
        b"".join(person.public() for person in (*people.ssh, *people.openpgp)),
        {"a": people.ssh[1].public(), "b": people.openpgp[1].public(armor=False), "c": key},
    ]
    if pair is people.ssh:
        forms.append(b'ada@example.com,ada@example.org namespaces="git" ' + key)
    else:
        forms += [other.rstrip() + key, pair[1].public(armor=False) + pair[0].public(armor=False)]
    for form in forms:
        assert pair[0].fingerprint in site.fetching.signer(site.source(form))


def test_entries_that_are_no_public_keys_are_named_and_not_quoted(site, people):
    ada, ssh = people.openpgp[0], people.ssh[0]
    signing.commit(site.repository, ada, FILES)
    for content, fault in [
        (ada.private(), "holds a private key"),
        (ada.private(armor=False), "holds a private key"),
        (ada.public(armor=False) + ada.private(armor=False), "holds a private key"),
        (ssh.private(), "holds a private key"),
        (b"hunter2-hunter2", "is neither an OpenPGP key nor, in line 1, an SSH public key"),
        (b"", "holds no public key"),
        (ssh.public()[:60], "has a damaged SSH key"),
        (ada.public()[:400], "has a key that is cut short"),
        (ada.public(armor=False)[:100], "is damaged"),
    ]:
        message = site.fetching.error(site.source({"good": ada.public(), "wrong": content}))
        assert message.startswith('source.verify.git: wrong in the Secret "secret-') and fault in message
        assert not any(line[:12] in message.encode() for line in content.splitlines() if len(line) > 12)
    assert "is empty" in site.fetching.error(site.source({}))


def test_expired_and_revoked_keys(site, people):
    old, ada = signing.OpenPgp(people.home, "Old", "20200101T000000", "1y"), people.openpgp[0]
    signing.commit(site.repository, old, FILES)
    assert "Old <old@example.com>" in (message := site.fetching.error(site.source(old.public())))
    assert "has expired" in message
    signing.commit(site.repository, ada)
    assert "is revoked" in site.fetching.error(site.source({"a.rev": ada.revocation(), "b": ada.public()}))
    signing.commit(site.repository, people.ssh[0])
    for option in (b'valid-before="20200101"', b'namespaces="file"'):
        assert "does not allow" in site.fetching.error(site.source(b"ada %s %s" % (option, people.ssh[0].public())))


def test_a_subkey_signs_for_its_key(site, people):
    person = signing.OpenPgp(people.home, "Sub")
    without = person.public()
    person.gpg("--quick-add-key", person.fingerprint, "ed25519", "sign", "never")
    signing.commit(site.repository, person, FILES)
    assert person.fingerprint in site.fetching.signer(site.source(person.public()))
    assert "not in the Secret" in site.fetching.error(site.source(without))


def test_content_is_checked_again_once_a_key_has_expired(site, people, monkeypatch):
    person = signing.OpenPgp(people.home, "Brief", expires="1d")
    signing.commit(site.repository, person, FILES)
    look = site.fetching.follow(site.source(person.public()))
    keys = look().snapshot.keys
    assert look().snapshot.keys == keys
    later = time.time() + 2 * 86400
    monkeypatch.setattr("provisioner.sources.verify.trust.time", clock := SimpleNamespace(time=lambda: later))
    monkeypatch.setattr("provisioner.sources.verify.openpgp.time", clock)
    assert look().snapshot.keys != keys


def test_the_hosts_keys_and_settings_have_no_say(site, people, pair, tmp_path, monkeypatch):
    (tmp_path / "signers").write_bytes(b"eve " + people.ssh[1].public())
    (tmp_path / ".gitconfig").write_text(f'[gpg "ssh"]\nallowedSignersFile = {tmp_path}/signers\n')
    signing.commit(site.repository, pair[1], FILES)
    monkeypatch.setenv("GNUPGHOME", str(people.home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    assert "not in the Secret" in site.fetching.error(site.source(pair[0].public()))


def test_what_another_bundle_fetched_is_checked_for_each(site, pair):
    signing.commit(site.repository, pair[0], FILES)
    assert site.fetching.succeeds(git.source(site.url)) and site.fetching.signer(site.source(pair[0].public()))
    assert "not in the Secret" in site.fetching.error(site.source(pair[1].public()))
    assert site.server.fetches == 1


@pytest.mark.parametrize("pinned", [False, True])
def test_the_last_good_files_last_only_as_long_as_their_keys(site, people, pinned):
    ada, eve = people.ssh
    commit = signing.commit(site.repository, ada, FILES)
    look = site.fetching.follow(site.source(ada.public(), **({"commit": commit} if pinned else {})))
    digest = look().snapshot.digest
    site.repository.commit({"unsigned": "1"})
    assert look().snapshot.digest == digest
    site.server.routes.clear()
    assert look().snapshot.digest == digest
    site.fetching.replace_secret("secret-0", {"eve": eve.public()})
    assert look().snapshot is None


def test_a_verify_that_would_check_nothing_is_refused(site):
    site.repository.commit(FILES)
    assert "leave verify out" in site.fetching.error(verified(git.source(site.url)))
    assert "cosign is for an image" in site.fetching.error(verified(git.source(site.url), cosign="keys"))

import pytest

from provisioner.api.decoding import decode

TEXTS = ["", "a: é😀\r\n", "+/v8: 1", "# coding: latin-1\né: 1", 'password: "#$%^&*!{}$%^&*!é"\n' * 500]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(encoding):
    assert [decode(f"\ufeff{text}".encode(encoding)) for text in TEXTS] == TEXTS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_reads_without_a_mark_too(encoding):
    assert [decode(text.encode(encoding)) for text in TEXTS] == TEXTS


def test_utf_8_reads_however_odd_it_looks():
    assert [decode(text.encode()) for text in TEXTS] == TEXTS


@pytest.mark.parametrize("content", ["a: café".encode("latin-1"), "a: cafés".encode("latin-1"), b"\xff\xfea"])
def test_another_encoding_is_refused_and_not_guessed(content):
    with pytest.raises(ValueError, match="not UTF-8"):
        decode(content)

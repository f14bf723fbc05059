"""`capture --update` loses and garbles nothing."""

import codecs
import tomllib
from pathlib import Path

import pytest

from tests.support import forge
from tests.support.cli import run, write


def captured(**imports):
    write("use.dll", forge.dll(imports={f"{dll}.dll": names for dll, names in imports.items()}))
    return run("capture", "use.dll").out


def updated():
    assert run("capture", "use.dll", "--update", "m.toml").code == 0
    return Path("m.toml").read_bytes()


@pytest.mark.parametrize(
    ("mark", "encoding", "remark"),
    [
        (b"", "cp1251", "# Сборка\r\n"),
        (b"", "cp1252", "# café"),
        (b"", "cp932", "# ビルドの設定\r\n"),
        (b"", "utf-8", "# Сборка\r\n"),
        (b"", "utf-16-le", ""),
        (codecs.BOM_UTF8, "utf-8", ""),
        (codecs.BOM_UTF16_LE, "utf-16-le", "# Сборка\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "# Сборка\r\n"),
    ],
)
def test_encoding_and_line_ends_stay(here, mark, encoding, remark):
    write("m.toml", mark + (captured(geo=["f"]).replace("\n", "\r\n") + remark).encode(encoding))
    expected = captured(geo=["f", "g"]).replace("\n", "\r\n") + remark
    assert updated().startswith(mark + expected.encode(encoding))


def test_new_name_outside_the_code_page_is_escaped(here):
    write("m.toml", f"{captured(geo=['f'])}# Сборка\n".encode("cp1251"))
    captured(geo=["größe", 'é"'])
    text = updated().decode("cp1251")
    assert set(tomllib.loads(text)["require"][0]["symbols"]) == {"größe", 'é"'}
    assert "# Сборка" in text


def test_reason_and_comments_outlive_their_entries(here):
    text = captured(geo=["f", "g"], io=["read"])
    text = text.replace('"io.dll"', '"io.dll"\nreason = "loads the maps"')
    write("m.toml", text.replace('"read",', '"read", # slow').replace('"g",', '"g", # ask Ann'))
    captured(geo=["f"])
    text = updated().decode()
    assert [table["symbols"] for table in tomllib.loads(text)["require"]] == [["f"]]
    assert all(words in text for words in ("loads the maps", "# slow", "# ask Ann"))
    assert updated().decode() == text

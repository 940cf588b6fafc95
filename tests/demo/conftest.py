import os

import pytest

FILES = {
    "app/__init__.py": b"",
    "app/a.py": b"import os\nfrom . import b\n",
    "app/b.py": b"from app.c import thing\n",
    "app/c.py": b"import app.a\nthing = 1\n",
    # Neither of these imports runs while the module loads.
    "app/d.py": b"if TYPE_CHECKING:\n    from app import e\ndef later():\n    from app import e\n",
    "app/e.py": b"from app import d\n",
    "app/big.py": b"def tangle(x):\n" + b"    if x:\n        x -= 1\n" * 13,
    "bom é.py": b"\xef\xbb\xbfeval(text)  # TODO\r\nlabel = '# FIXME'\r\n",
    "latin.py": b"# coding: latin-1\n\x0c\nrun('caf\xe9', shell=True)\n",
    "long.py": b"x = 1\rexec('" + b"a" * 200 + b"')\r",
    "bad_bytes.py": b"\n\n\nx = '\xff'\n",
    "bad_syntax.py": b"print 'hello'\n",
    "bad_zero.py": b"\0",
    "codec.py": b"# coding: rot13\n",
    "deep.py": b"x = " + b"-" * 100_000 + b"1\n",
    "new\nline.py": b"eval(text)\n",
    "any-name/pyvenv.cfg": b"",
    "any-name/lib/installed.py": b"eval(text)\n",
    ".hidden/tool.py": b"eval(text)\n",
}


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "messy repo"
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.py")
    return folder

"""What the tests of bundles share."""

from contextlib import contextmanager


@contextmanager
def one_byte_changed(path):
    with path.open("r+b") as file:
        middle = file.seek(path.stat().st_size // 2)
        original = file.read(1)

        def put(byte):
            file.seek(middle)
            file.write(byte)
            file.flush()

        put(bytes([original[0] ^ 1]))
        yield
        put(original)


def refuses_every_changed_file(user, bundle):
    for path in (path for path in bundle.rglob("*") if path.is_file()):
        with one_byte_changed(path):
            error = user.json("cache", "import", bundle, expect=2).error
        assert error["code"].startswith("bundle_"), (path, error)

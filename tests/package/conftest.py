import pytest
from commands import run_in_checkout
from snippets import snippets


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installed as the docs say, and then moved."""
    home = tmp_path_factory.mktemp("home")
    [install] = [snippet for snippet in snippets("setup") if snippet.code.startswith("cmake --install")]
    run_in_checkout(install.code, HOME=home)
    return (home / ".local").rename(home / "moved")

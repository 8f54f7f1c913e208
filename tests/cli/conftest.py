import os

import pytest
from cli_support import SANITIZER, Network, ffnn, identity


@pytest.fixture(scope="session")
def sanitizer_reports(tmp_path_factory):
    """A folder for them, since many tests expect the command to fail, or never read its errors."""
    folder = tmp_path_factory.mktemp("reports")
    with pytest.MonkeyPatch.context() as patch:
        for name in "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS":
            patch.setenv(name, f"{os.environ.get(name, '')}:log_path={folder}/report")
        yield folder


@pytest.fixture(autouse=bool(SANITIZER))
def no_sanitizer_report(sanitizer_reports):
    yield
    reports = ""
    for path in sanitizer_reports.iterdir():
        reports += path.read_text(errors="replace")
        path.unlink()
    if reports:
        pytest.fail(reports, pytrace=False)


@pytest.fixture(scope="session")
def net(tmp_path_factory):
    """Three inputs and four classes, with no names."""
    return Network(tmp_path_factory.mktemp("net") / "net.onnx", 3, 16, 8, 4)


@pytest.fixture(scope="session")
def named(net):
    """The same network with columns a, b, c and labels."""
    path = net.path.with_name("named.onnx")
    ffnn("convert", net.path, "--columns", "a,b,c", "--labels", "ant,bee,cat,dog", "-o", path)
    return path


@pytest.fixture(scope="session")
def echo(tmp_path_factory):
    """echo(n) is a model that gives back its n inputs."""
    folder = tmp_path_factory.mktemp("echo")
    return lambda width: identity(folder / f"{width}.onnx", width)

"""The wheel and the crate, built as a user would and used outside the repository."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pyarrow
import pytest
from documents import code_blocks
from networks import CORPUS, ROOT

IRIS = CORPUS / "sklearn-dataframe-columns" / "model.onnx"
OUTSIDE = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("FFNN_", "PYTHONPATH", "LD_LIBRARY_PATH", "CARGO_TARGET_DIR"))
}


def run(*command, **options):
    options = {"env": OUTSIDE, "stdout": subprocess.PIPE, "text": True, "check": True} | options
    return subprocess.run([str(word) for word in command], **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, changes included, as a repository of one commit."""
    copy = tmp_path_factory.mktemp("a repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m.", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def quick_build(tmp_path_factory):
    """An environment in which CMake optimises little, and compiles one instruction set."""
    toolchain = tmp_path_factory.mktemp("toolchain") / "quick.cmake"
    toolchain.write_text(
        'set(FFNN_BASELINE_ONLY ON CACHE BOOL "")\n'
        'set(CMAKE_C_FLAGS_RELEASE "-O0 -DFFNN_NO_UNROLLING" CACHE STRING "")\n'
    )
    return OUTSIDE | {"CMAKE_TOOLCHAIN_FILE": str(toolchain), "CCACHE_DISABLE": "1"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From the checkout itself, whose objects the compiler's cache may hold. pip installs a folder
    by building this wheel, so one build tests both."""
    folder = tmp_path_factory.mktemp("wheel")
    before = run("git", "status", "--porcelain", cwd=ROOT)
    # The cache knows the compilers by these names, and the backend would choose others.
    compilers = {"CC": "cc", "CXX": "c++"} | OUTSIDE
    command = (sys.executable, "-m", "pip", "wheel", ".", "--no-deps", "-w", folder)
    run(*command, cwd=ROOT, env=compilers)
    assert run("git", "status", "--porcelain", cwd=ROOT) == before
    (path,) = folder.glob("ffnn-*-abi3-*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment, with the wheel and only what it asks for."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "python", "-m", "pip", "install", wheel)
    return folder


def test_the_wheel_holds_one_library_its_types_and_the_notices(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (notices,) = (name for name in names if name.endswith("/THIRD-PARTY-NOTICES.txt"))
        assert archive.read(notices) == (ROOT / "docs" / "THIRD-PARTY-NOTICES.txt").read_bytes()
    assert [name for name in names if "libffnn" in name] == ["ffnn/lib/libffnn.so.0"]
    assert "ffnn/py.typed" in names
    assert all(name.startswith(("ffnn/", "ffnn-")) for name in names)


def test_the_wheel_has_the_tag_that_auditwheel_finds_and_needs_no_other_library(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--target", tmp_path, "auditwheel>=6.8")
    show = (sys.executable, "-m", "auditwheel", "show", "--json", wheel)
    report = json.loads(run(*show, env=OUTSIDE | {"PYTHONPATH": str(tmp_path)}))
    assert report["overall_tag"].startswith("manylinux_")
    assert report["overall_tag"] in wheel.stem.split("-")[-1].split(".")
    assert not report["external_libs"]


def test_the_package_scores_with_its_own_library_and_no_system_openblas(installed):
    code = f"""
import ffnn
print(ffnn.load({str(IRIS)!r}, route="blas").predict([6.7, 3.0, 5.2, 2.3]))
print(open("/proc/self/maps").read())
"""
    label, *maps = run(installed / "bin" / "python", "-c", code, cwd=installed).splitlines()
    assert label == "[30]"
    libraries = [line for line in maps if any(n in line for n in ("ffnn", "blas", "protobuf"))]
    assert any("libffnn" in line for line in libraries)
    assert all(str(installed) in line for line in libraries)


def test_the_command_runs_and_passes_its_exit_code_on(installed):
    command = installed / "bin" / "ffnn"
    rows = "sepal length (cm),sepal width (cm),petal length (cm),petal width (cm)\n6.7,3,5.2,2.3\n"
    assert run(command, "score", IRIS, "-", input=rows).splitlines()[1].startswith("30,")
    with pyarrow.output_stream(installed / "rows.csv.zst", compression="zstd") as packed:
        packed.write(rows.encode())
    assert run(command, "score", IRIS, installed / "rows.csv.zst").splitlines()[1].startswith("30,")
    with pytest.raises(subprocess.CalledProcessError):
        run(command, "inspect", "no-such-model")
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run(command, "score", IRIS, "-", "--format", "parquet", input=rows, stderr=subprocess.PIPE)
    assert "pip install --upgrade pyarrow" in failure.value.stderr


def test_a_git_url_installs_and_runs_the_readmes_example(repository, quick_build, tmp_path):
    folder = tmp_path / "environment"
    run(sys.executable, "-m", "venv", folder)
    python = folder / "bin" / "python"
    # An old pip wants a host in the URL.
    package = "ffnn[sklearn,parquet] @ git+" + repository.as_uri().replace("//", "//localhost", 1)
    run(python, "-m", "pip", "install", "--no-compile", package, "pandas", env=quick_build)
    (example,) = code_blocks("README.md", "python")
    assert "yes" in run(python, "-c", example, cwd=repository)
    assert "yes" in run(python, "-c", example, cwd=tmp_path)
    assert "yes" in run(
        folder / "bin" / "ffnn", "score", "churn.onnx", "people.parquet", cwd=tmp_path
    )


def test_a_missing_extra_is_named(installed):
    code = "import ffnn; ffnn.from_sklearn(None)"
    with pytest.raises(subprocess.CalledProcessError) as caught:
        run(installed / "bin" / "python", "-c", code, stderr=subprocess.PIPE)
    assert "pip install scikit-learn" in caught.value.stderr


def test_a_missing_build_dependency_is_named(repository, installed):
    hide_libraries = "-DCMAKE_FIND_ROOT_PATH=/nowhere -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"
    options = {"env": OUTSIDE | {"CMAKE_ARGS": hide_libraries}, "stderr": subprocess.STDOUT}
    with pytest.raises(subprocess.CalledProcessError) as caught:
        run(installed / "bin" / "python", "-m", "pip", "install", ".", cwd=repository, **options)
    assert "libopenblas-pthread-dev" in caught.value.stdout


def test_a_crate_builds_the_library_from_a_git_url_and_needs_no_shared_copy(
    repository, quick_build, tmp_path
):
    crate = tmp_path / "user"
    run("cargo", "new", "--vcs", "none", crate)
    run("cargo", "add", "ffnn", "--git", repository.as_uri(), "--features", "vendored", cwd=crate)
    # The route that needs the private OpenBLAS, with the options that it was linked with.
    blas = "ffnn::SessionOptions { route: ffnn::Route::Blas, ..Default::default() }"
    example = code_blocks("docs/rust.md", "rust")[0]
    assert "model.session()" in example
    example = example.replace("session()", f"session_with({blas})").replace(
        "    Ok(())",
        '    print!("{}", std::fs::read_dir("/proc/self/task").unwrap().count());Ok(())',
    )
    (crate / "src" / "main.rs").write_text(example)
    run("cargo", "build", cwd=crate, env=quick_build)

    program = crate / "target" / "debug" / "user"
    assert run(program, cwd=ROOT) == "1"
    assert not any(name in run("ldd", program) for name in ("ffnn", "blas", "protobuf"))


def test_cargo_runs_a_crate_on_a_library_that_the_loader_does_not_know(repository, tmp_path):
    crate, prefix = tmp_path / "user", tmp_path / "prefix"
    run("cmake", "--install", os.environ["FFNN_BUILD_DIR"], "--prefix", prefix)
    run("cargo", "new", "--vcs", "none", crate)
    run("cargo", "add", "ffnn", "--git", repository.as_uri(), cwd=crate)
    (crate / "src" / "main.rs").write_text(code_blocks("README.md", "rust")[0])
    (description,) = prefix.rglob("ffnn.pc")
    settings = OUTSIDE | {"PKG_CONFIG_PATH": str(description.parent)}
    printed = run("cargo", "run", "--manifest-path", crate / "Cargo.toml", cwd=ROOT, env=settings)
    assert printed.startswith("[0.96355")

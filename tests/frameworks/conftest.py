import gc
import os

# The JVMs live for seconds, and would spend them in the optimising compiler.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def pytest_collection_finish():
    """The frameworks' imports leave millions of objects, which each full collection would visit."""
    gc.freeze()
    gc.set_threshold(50_000)

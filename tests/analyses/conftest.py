from tests.reporting.conftest import desk  # noqa: F401

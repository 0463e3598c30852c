import pytest

from codegen.flow import validate


@pytest.fixture(autouse=True)
def validated_after_every_pass(monkeypatch):
    monkeypatch.setattr(validate, "after_every_pass", True)

from pathlib import Path

import pytest

from simulator.scenario import shipped

EMAIL = """\
design:
  users: 20000
  turns: 2
prompts: [routine, difficult]
responses:
  unusable: {usable: 0}
  generic: {usable: 1}
  excellent: {usable: 1}
models:
  m0:
    quality:
      routine: {unusable: 0.1, generic: 0.8, excellent: 0.1}
      difficult: {unusable: 0.7, generic: 0.3}
  m1:
    quality:
      routine: {unusable: 0.1, generic: 0.1, excellent: 0.8}
      difficult: {unusable: 0.3, generic: 0.7}
users:
  writers:
    sensitivity: 1.0
    opening: routine
    reactions:
      - {when: {response: unusable}, next: leave}
      - {when: {response: generic}, next: routine}
      - {when: {response: excellent}, next: difficult}
"""


@pytest.fixture
def email(tmp_path, monkeypatch):
    """Writes s.yaml in the working folder: the email scenario with each `old` made `new`."""
    monkeypatch.chdir(tmp_path)

    def write(*edits, extra=""):
        text = EMAIL
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        Path("s.yaml").write_text(text + extra, encoding="utf-8")
        return Path("s.yaml")

    return write


@pytest.fixture(scope="session")
def every_key():
    return Path(__file__).with_name("every-key.yaml")


@pytest.fixture(scope="session")
def linear():
    return shipped()["linear-feedback"]

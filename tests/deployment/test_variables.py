"""A misspelt variable would be ignored without a word."""

import re

import pytest

from regraft.cli.remote import send
from regraft.cli.serving import serve, worker
from tests.deployment.files import KUBERNETES, ROOT

FILES = [
    ROOT / "compose.yaml",
    ROOT / "docs/deployment.md",
    *sorted((ROOT / "docker").iterdir()),
    *sorted(KUBERNETES.iterdir()),
]
# Secrets have no option, since a command line is public.
SECRETS = {"REGRAFT_API_KEYS", "REGRAFT_API_KEY"}


def named_in(text):
    return set(re.findall(r"REGRAFT_[A-Z_]+", text))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_variable_is_one_that_a_command_reads(path):
    read = {option.envvar for command in (serve, worker, send) for option in command.params}
    assert named_in(path.read_text()) <= read | SECRETS


def test_the_commands_name_those_secrets():
    assert named_in(f"{serve.help} {send.help}") == SECRETS

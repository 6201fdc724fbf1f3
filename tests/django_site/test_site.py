"""A small Django site searches through django-elasticsearch-dsl and django-haystack's two backends, all unmodified.

The cases are Django tests, in each configuration's `tests.py`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import missing

SITE = Path(__file__).parent
HAYSTACK_PYTHON = Path(sys.prefix, "haystack/bin/python")  # Haystack needs version 7 of Elasticsearch's client


@pytest.mark.parametrize(
    ("app", "python"),
    [("with_dsl", Path(sys.executable)), ("with_haystack", HAYSTACK_PYTHON), ("with_solr", HAYSTACK_PYTHON)],
)
def test_the_site_passes_its_own_tests(server, app, python):
    if not python.exists():
        missing(f"there is no {python}; `make test` installs it")
    command = [python, "-m", "django", "test", app, f"--settings={app}.settings"]
    run = subprocess.run(command, cwd=SITE, env=os.environ | {"SEARCH_URL": server.url}, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert re.search(r"Ran [1-9]", run.stderr)

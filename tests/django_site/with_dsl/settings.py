from library.settings import *  # noqa: F403
from library.settings import SEARCH_URL

INSTALLED_APPS = ["django_elasticsearch_dsl", "library", "with_dsl"]
ELASTICSEARCH_DSL = {"default": {"hosts": SEARCH_URL}}

from library.settings import *  # noqa: F403
from library.settings import SEARCH_URL

INSTALLED_APPS = ["haystack", "library", "with_haystack"]
HAYSTACK_SIGNAL_PROCESSOR = "haystack.signals.RealtimeSignalProcessor"
HAYSTACK_CONNECTIONS = {
    "default": {
        "ENGINE": "haystack.backends.elasticsearch7_backend.Elasticsearch7SearchEngine",
        "URL": SEARCH_URL,
        "INDEX_NAME": "haystack-books",
        "INCLUDE_SPELLING": True,
        "SILENTLY_FAIL": False,
    }
}

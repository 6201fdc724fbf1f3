from library.settings import *  # noqa: F403
from library.settings import SEARCH_URL

INSTALLED_APPS = ["haystack", "library", "with_haystack"]
HAYSTACK_SIGNAL_PROCESSOR = "haystack.signals.RealtimeSignalProcessor"
HAYSTACK_CONNECTIONS = {
    "default": {
        "ENGINE": "haystack.backends.solr_backend.SolrEngine",
        "URL": f"{SEARCH_URL}/solr/books",
        "INCLUDE_SPELLING": True,
        "SILENTLY_FAIL": False,
    }
}

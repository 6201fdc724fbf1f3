"""For each page with examples to run: what they take for granted, and what they must show."""

from typing import NamedTuple

FILES = {
    "books.csv": "isbn,title,year\n1,The Whale,1851\n2,Natural History of the Sperm Whale,1839\n",
    "notes/voyage.md": "# The voyage\n",
    "nginx/access.log": '10.0.0.1 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 512 "-" "curl/8"\n',
}
BOOK = 'PUT /books/_doc/1?refresh {"title": "The Whale", "price": 10.0}'
SHOP = """
    PUT /shop {"mappings": {"properties": {
      "kind": {"type": "keyword"}, "offers": {"type": "nested", "properties": {"size": {"type": "keyword"}}}}}}
    PUT /shop/_doc/1?refresh
    {"name": "red kettle", "kind": "kitchen", "price": 25.0, "count": 4, "stock": 9, "added": "2025-01-01",
     "offers": [{"size": "M", "price": 15}, {"size": "L", "price": 12}], "sold": %s}
"""


class Scene(NamedTuple):
    """`given` requests go before the examples, and `then` after them. Their output must hold each text in `shows`."""

    shows: tuple[str, ...]
    given: str = ""
    then: str = ""


SCENES = {
    "README.md": Scene(
        ("title: The Whale\n", "1 hit ", "Shipped 1 event", "1 page indexed", "Moby-Dick; or, The Whale\n2\n")
    ),
    "aggregations.md": Scene(('"key":"kitchen"', '"so_far":{"value":25.0}'), SHOP % '"2025-03-01"'),
    "allocation.md": Scene(('"_name":"node-3"', '"relocating_shards":0')),
    "analysis.md": Scene(
        ('"token":"ete"', '"token":"paris"', '"token":"蓝瘦香菇"', "big apple => new york"),
        then='POST /chinese/_analyze {"analyzer": "chinese", "text": "我蓝瘦香菇"} \n GET /_synonyms/places',
    ),
    "backups.md": Scene(('"state":"SUCCESS"', '"count":1'), BOOK, "GET /old-books/_count"),
    "cluster.md": Scene(("127.0.0.1",)),
    "crawling.md": Scene(("1 page indexed", "title: How to install")),
    "embedded.md": Scene(("Moby-Dick; or, The Whale\n", "failed to parse field [year]")),
    "indices.md": Scene(
        ('"books_v2":{"aliases":{"books":{}}}', '"index":"logs_wide"'),
        "PUT /books_v1 \n PUT /books_v2 \n PUT /logs",
        "GET /_alias/books",
    ),
    "ingest.md": Scene(('"@timestamp":"2025-10-10T13:55:36.000Z"',), then="POST /logs/_refresh \n GET /logs/_search"),
    "joins.md": Scene(('"_nested":{"field":"offers","offset":0}',), SHOP % 3),
    "loading.md": Scene(("title: The Whale\n", "1 hit ")),
    "logs.md": Scene(('"message":"disk is full"',)),
    "mapping.md": Scene(('"scaling_factor":100',), then="GET /books/_mapping"),
    "membership.md": Scene(('"dangling_indices":[]',)),
    "monitoring.md": Scene(("books", "indexing_buffers", "tamis_cluster_status"), BOOK),
    "reindexing.md": Scene(
        ('"deleted":1', '"updated":1', '"created":1'),
        f'{BOOK} \n POST /logs/_doc?refresh {{"@timestamp": "2020-01-01"}}',
    ),
    "relevance.md": Scene(("red kettle",), SHOP % 3),
    "remote-clusters.md": Scene(
        ('"_index":"paris:logs-1"', '"_index":"seoul:logs-1"', '"_index":"logs-1"', '"connected":true'),
        """
        PUT /logs-1/_doc/1?refresh {}
        PUT /_cluster/settings {"persistent": {"cluster.remote.seoul.seeds": "localhost:9200"}}
        """,
    ),
    "repair.md": Scene(("data is sound, with 1 shard",)),
    "results.md": Scene(("2024-06-01", '"succeeded":true'), 'POST /logs/_doc?refresh {"@timestamp": "2024-06-01"}'),
    "scripts.md": Scene(('"stock":7', '"total":[100.0]'), SHOP % 3, "GET /shop/_doc/1"),
    "security.md": Scene(('"role":{"created":true}', '"encoded":')),
    "shipping.md": Scene(("Shipped 1 event to logs-nginx-default.",)),
    "solr.md": Scene(('"numFound":1', '"pages_i":["635",1]')),
    "suggestions.md": Scene(
        ("<em>brown</em> <em>fox</em>", '"text":"Nirvana"'),
        """
        PUT /notes/_doc/1?refresh {"body": "a quick brown fox"}
        PUT /songs {"mappings": {"properties": {"name": {"type": "completion"}}}}
        PUT /songs/_doc/1?refresh {"name": "Nirvana"}
        """,
    ),
    "vectors.md": Scene(("a red fox", '"max_score":0.0327')),
    "web-app.md": Scene(('"written":2',)),
}

"""Every processor, by its name."""

from collections.abc import Callable

from tamis.ingest import scripts
from tamis.ingest.document import Step
from tamis.ingest.options import ProcessorOptions
from tamis.ingest.processors import (
    conversions,
    dates,
    delimited,
    dissect,
    fields,
    fingerprint,
    flow,
    grok,
    network,
    texts,
    web,
)

PROCESSORS: dict[str, Callable[[ProcessorOptions], Step]] = {
    "append": fields.append,
    "bytes": conversions.to_bytes,
    "community_id": network.community_id,
    "convert": conversions.convert,
    "csv": delimited.csv,
    "date": dates.date,
    "date_index_name": dates.date_index_name,
    "dissect": dissect.dissect,
    "dot_expander": fields.dot_expander,
    "drop": flow.drop,
    "fail": flow.fail,
    "fingerprint": fingerprint.fingerprint,
    "foreach": flow.foreach,
    "grok": grok.grok,
    "gsub": texts.gsub,
    "html_strip": texts.html_strip,
    "join": texts.join,
    "json": conversions.from_json,
    "kv": delimited.kv,
    "lowercase": texts.lowercase,
    "network_direction": network.network_direction,
    "pipeline": flow.pipeline,
    "registered_domain": web.registered_domain,
    "remove": fields.remove,
    "rename": fields.rename,
    "reroute": flow.reroute,
    "script": scripts.script,
    "set": fields.set_field,
    "sort": fields.sort,
    "split": texts.split,
    "terminate": flow.terminate,
    "trim": texts.trim,
    "uppercase": texts.uppercase,
    "uri_parts": web.uri_parts,
    "urldecode": texts.urldecode,
    "user_agent": web.user_agent,
}

NOT_SERVED = {
    "attachment": "Tamis extracts no text from files",
    "enrich": "Tamis has no enrich policies",
    "geoip": "Tamis has no database of places",
    "inference": "Tamis runs no models",
    "ip_location": "Tamis has no database of places",
}

"""`_cluster/stats`."""

import time

from tamis.api.elastic.messages import Request
from tamis.api.elastic.monitoring.shapes import readable
from tamis.api.elastic.nodes import BUILD_FLAVOR, BUILD_TYPE, read_timeout, survey_header
from tamis.api.elastic.router import Routes
from tamis.node.health import index_health, worst
from tamis.node.monitoring import cluster
from tamis.node.monitoring.description import describe_node
from tamis.node.monitoring.figures import Figures, millis
from tamis.node.monitoring.nodes import measure_node
from tamis.node.monitoring.survey import ask_nodes
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()


@routes.add("GET", "/_cluster/stats", "/_cluster/stats/nodes/{nodes}", params=("flat_settings", "timeout"))
@needs(cluster="monitor")
async def cluster_stats(node: Node, request: Request) -> Figures:
    filters, seconds = request.names("nodes"), read_timeout(request)
    survey = await ask_nodes(node, filters, measure_node, cluster.INQUIRY, seconds)
    answered = [record.id for record, _ in survey.answered]
    descriptions = (
        (await ask_nodes(node, answered, describe_node, ["os"], seconds)).answers.values() if answered else ()
    )
    indices, copies = list(node.indices.values()), [copy for each in survey.answers.values() for copy in each.copies]
    status = worst(shard for index in indices for shard in index_health(node, index))
    software = {
        "versions": [node.settings.reported_version],
        "plugins": [],
        "network_types": {"transport_types": {}, "http_types": {}},
        "discovery_types": {"etcd" if node.settings.etcd_endpoints else "single-node": len(answered)},
        "packaging_types": [{"flavor": BUILD_FLAVOR, "type": BUILD_TYPE, "count": len(answered)}],
    }
    reply = {
        "cluster_uuid": node.cluster.state.identity.uuid,
        "timestamp": millis(time.time()),
        "status": status.name.lower(),
        "indices": await node.pools.management.run(cluster.index_totals, indices, copies),
        "nodes": cluster.node_totals(survey.answered, list(descriptions)) | software,
    }
    return readable(request, survey_header(node, survey) | reply)

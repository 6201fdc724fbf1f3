"""The types of aggregations and pipelines. Each module is imported when a request first needs it."""

from functools import cache
from importlib import import_module

from tamis.aggs.base import Node

TYPES = {
    "adjacency_matrix": "buckets.filters:AdjacencyMatrix",
    "auto_date_histogram": "buckets.auto_date_histogram:AutoDateHistogram",
    "children": "buckets.moves:Family",
    "composite": "buckets.composite:Composite",
    "date_histogram": "buckets.histogram:DateHistogram",
    "date_range": "buckets.ranges:DateRange",
    "diversified_sampler": "buckets.samplers:DiversifiedSampler",
    "filter": "buckets.filter:Filter",
    "filters": "buckets.filters:Filters",
    "geo_distance": "buckets.ranges:GeoDistance",
    "geohash_grid": "buckets.geo_grid:GeoGrid",
    "geotile_grid": "buckets.geo_grid:GeoGrid",
    "global": "buckets.moves:Global",
    "histogram": "buckets.histogram:Histogram",
    "ip_range": "buckets.ranges:IpRange",
    "missing": "buckets.missing:Missing",
    "multi_terms": "buckets.multi_terms:MultiTerms",
    "nested": "buckets.moves:Nested",
    "parent": "buckets.moves:Family",
    "range": "buckets.ranges:Range",
    "rare_terms": "buckets.rare_terms:RareTerms",
    "reverse_nested": "buckets.moves:ReverseNested",
    "sampler": "buckets.samplers:Sampler",
    "significant_terms": "buckets.significant:SignificantTerms",
    "significant_text": "buckets.significant:SignificantText",
    "terms": "buckets.terms:Terms",
    "variable_width_histogram": "buckets.variable_width:VariableWidthHistogram",
    "avg": "metrics.stats:OneValue",
    "cardinality": "metrics.cardinality:Cardinality",
    "extended_stats": "metrics.stats:ExtendedStats",
    "geo_bounds": "metrics.geo:GeoBounds",
    "geo_centroid": "metrics.geo:GeoCentroid",
    "matrix_stats": "metrics.matrix_stats:MatrixStats",
    "max": "metrics.stats:OneValue",
    "median_absolute_deviation": "metrics.deviation:MedianAbsoluteDeviation",
    "min": "metrics.stats:OneValue",
    "percentile_ranks": "metrics.percentiles:PercentileRanks",
    "percentiles": "metrics.percentiles:Percentiles",
    "rate": "metrics.rate:Rate",
    "stats": "metrics.stats:Stats",
    "sum": "metrics.stats:OneValue",
    "top_hits": "metrics.top:TopHits",
    "top_metrics": "metrics.top:TopMetrics",
    "value_count": "metrics.stats:ValueCount",
    "weighted_avg": "metrics.weighted_avg:WeightedAvg",
    "avg_bucket": "pipelines.across_buckets:Total",
    "bucket_script": "pipelines.per_bucket:BucketScript",
    "bucket_selector": "pipelines.per_bucket:BucketSelector",
    "bucket_sort": "pipelines.per_bucket:BucketSort",
    "cumulative_sum": "pipelines.series:CumulativeSum",
    "derivative": "pipelines.series:Derivative",
    "extended_stats_bucket": "pipelines.across_buckets:ExtendedStatsBucket",
    "max_bucket": "pipelines.across_buckets:Extreme",
    "min_bucket": "pipelines.across_buckets:Extreme",
    "moving_fn": "pipelines.series:MovingFunction",
    "percentiles_bucket": "pipelines.across_buckets:PercentilesBucket",
    "serial_diff": "pipelines.series:SerialDiff",
    "stats_bucket": "pipelines.across_buckets:StatsBucket",
    "sum_bucket": "pipelines.across_buckets:Total",
}


@cache
def node_class(type_name: str) -> type[Node]:
    module, name = TYPES[type_name].split(":")
    found: type[Node] = getattr(import_module(f"tamis.aggs.{module}"), name)
    return found

from tests.aggs.shop import shop

__all__ = ["shop"]

"""Settings, from flags, a YAML file or Python keywords."""

from sstclim.config.arguments import add_arguments, from_arguments
from sstclim.config.layers import from_keywords
from sstclim.config.settings import Settings
from sstclim.config.values import Region, Shard

__all__ = ["Region", "Settings", "Shard", "add_arguments", "from_arguments", "from_keywords"]

"""Marine-heatwave baselines from decades of daily sea-surface temperature."""

from sstclim._version import __version__

__all__ = ["__version__"]

"""Figures as text, pages, charts, traces and CSV."""

"""Figures. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from jaxbandit.plot.lines import curves, losses
from jaxbandit.plot.maps import boundary, descent, prior, surface
from jaxbandit.plot.style import title

__all__ = ["boundary", "curves", "descent", "losses", "prior", "surface", "title"]

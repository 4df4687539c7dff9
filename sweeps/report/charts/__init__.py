"""The report's charts, as inline SVG. Each reads well from 280 to 560 pixels wide."""

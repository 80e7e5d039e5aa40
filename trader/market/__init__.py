"""Bars, symbols, the server's clock, bar files and indicators."""

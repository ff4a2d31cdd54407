"""Helpers that open the HTML report in Chromium and read it."""

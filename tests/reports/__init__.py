"""Statistics, the reports other than the HTML page, and the `aitest` program."""

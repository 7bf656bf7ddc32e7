"""Present stored results: one HTML page, or Markdown."""

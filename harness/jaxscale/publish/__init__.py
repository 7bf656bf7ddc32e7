"""The terminal, Markdown and the page. They draw verdicts and decide nothing."""

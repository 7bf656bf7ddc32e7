"""The one judge: launches to verdicts and findings, and what to launch next. Everything here is pure."""

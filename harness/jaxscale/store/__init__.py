"""Stored runs: their launches, verdicts and findings."""

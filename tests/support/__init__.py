"""Helpers for tests that drive the real programs."""

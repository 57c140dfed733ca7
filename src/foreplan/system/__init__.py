"""Plumbing that any program needs: files, JSON, SQLite, threads, time and settings."""

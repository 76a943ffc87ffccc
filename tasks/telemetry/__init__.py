"""Logs, metrics, traces, and which processes are alive."""

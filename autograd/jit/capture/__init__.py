"""Trace a call, and find the conditions under which the trace stays right."""

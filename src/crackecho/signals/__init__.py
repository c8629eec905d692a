"""Signals, file readers, conditioning and features."""
